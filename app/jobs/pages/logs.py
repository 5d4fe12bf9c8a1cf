"""A job page's logs."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Annotated

from fastapi import APIRouter, Depends, Response
from fastapi.sse import EventSourceResponse, ServerSentEvent

from app.accounts.access import Viewer
from app.jobs.output import Changed, Ended, JobOutput, Stream, TaskView, Written, view_task
from app.web.changes import changed_event
from app.web.forms import Id, Offset
from app.web.services import Db

# A page opens at the end of a long log, and skips ahead when one outruns it.
MOST_BEHIND = 512 * 1024

router = APIRouter()


async def _task(viewer: Viewer, db: Db, job_id: Id, task: int | None = None) -> TaskView:
    return await db.read(view_task, viewer, job_id, task)


Task = Annotated[TaskView, Depends(_task)]


@router.get("/jobs/{job_id}/log")
async def download_log(view: Task, output: JobOutput, stream: Stream = "stdout") -> Response:
    response = await output.download(view, stream, 0)
    name = f"job-{view.own.job.id}-{stream}.log"
    response.headers["Content-Disposition"] = f'attachment; filename="{name}"'
    return response


@router.get("/jobs/{job_id}/events", response_class=EventSourceResponse)
async def events(
    viewer: Viewer,
    view: Task,
    output: JobOutput,
    seen: int = 0,
    stdout: Offset = 0,
    stderr: Offset = 0,
) -> AsyncIterator[ServerSentEvent]:
    """The page's one stream: when to fetch itself again, and both logs from the given offsets."""
    offsets: dict[Stream, int] = {"stdout": stdout}
    if view.own.job.stderr != view.own.job.stdout:
        offsets["stderr"] = stderr
    async with aclosing(output.watch(viewer, view, offsets, MOST_BEHIND)) as happenings:
        async for event in happenings:
            match event:
                case Written(stream, piece):
                    yield ServerSentEvent(event="log", data={"stream": stream, **vars(piece)})
                case Changed(version) if version != seen:
                    yield changed_event(version)
                case Ended():
                    yield ServerSentEvent(event="end", data=vars(event))
