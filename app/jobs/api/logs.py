from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Response
from fastapi.sse import EventSourceResponse, ServerSentEvent

from app.accounts.access import Caller
from app.jobs.output import Changed, Ended, JobOutput, Stream, TaskView, Written, view_task
from app.logs.following import Place
from app.logs.searching import Hits, Search
from app.logs.text import Decoder, Text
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
    place = Place(offset if last_event_id is None else last_event_id)
    state, decoder = None, Decoder()
    async with aclosing(output.watch(caller, view, {stream: place})) as events:
        async for event in events:
            match event:
                case Written(piece=piece) if text := decoder.decode(piece):
                    yield _log_event(text)
                case Changed(job=job) if job.state != state:
                    state = job.state
                    yield ServerSentEvent(event="state", data={"state": state})
                case Ended(problem=problem):
                    if text := decoder.finish():
                        yield _log_event(text)
                    yield ServerSentEvent(event="end", data={"state": state, "problem": problem})
                    return


def _log_event(text: Text) -> ServerSentEvent:
    return ServerSentEvent(event="log", id=str(text.end), data=vars(text))


@router.get("/{job_id}/log/search")
async def search_log(
    view: Task, output: JobOutput, search: Annotated[Search, Depends()], stream: Stream = "stdout"
) -> Hits:
    """The lines that hold `q`, or without it those that look like errors."""
    return await search.run(await output.open(view, stream))
