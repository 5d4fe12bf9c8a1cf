from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Response
from fastapi.sse import EventSourceResponse, ServerSentEvent

from app.accounts.access import Caller
from app.jobs.output import Changed, Ended, JobOutput, Stream, TaskView, Written, view_task
from app.web.forms import LARGEST_ID, Id, Offset
from app.web.services import Db

router = APIRouter(prefix="/jobs", tags=["jobs"])


async def _task(caller: Caller, db: Db, job_id: Id, task: int | None = None) -> TaskView:
    return await db.read(view_task, caller, job_id, task)


Task = Annotated[TaskView, Depends(_task)]


@router.get("/{job_id}/log", response_class=Response)
async def get_log(
    view: Task, output: JobOutput, stream: Stream = "stdout", offset: Offset = 0
) -> Response:
    """The log's bytes, from `offset` to its present end."""
    return await output.download(view, stream, offset)


@router.get("/{job_id}/log/events", response_class=EventSourceResponse)
async def follow_log(
    caller: Caller,
    view: Task,
    output: JobOutput,
    stream: Stream = "stdout",
    offset: Offset = 0,
    last_event_id: Annotated[int | None, Header(ge=0, le=LARGEST_ID)] = None,
) -> AsyncIterator[ServerSentEvent]:
    """`log` events with the text as it is written, `state` events, and at last `end`."""
    start = offset if last_event_id is None else last_event_id
    state = None
    async with aclosing(output.watch(caller, view, {stream: start})) as events:
        async for event in events:
            match event:
                case Written(piece=piece):
                    yield ServerSentEvent(event="log", id=str(piece.end), data=vars(piece))
                case Changed(job=job) if job.state != state:
                    state = job.state
                    yield ServerSentEvent(event="state", data={"state": state})
                case Ended(problem=problem):
                    yield ServerSentEvent(event="end", data={"state": state, "problem": problem})
                    return
