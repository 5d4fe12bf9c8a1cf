from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Form, Query, Request, Response
from fastapi.sse import EventSourceResponse, ServerSentEvent

from app.accounts.access import Viewer
from app.clusters import connections
from app.clusters.alerts import Seats
from app.db import now
from app.jobs import records
from app.jobs.desk import JobDesk
from app.jobs.output import Changed, Ended, JobOutput, Stream, TaskView, Written, view_task
from app.schedulers.reports import FINAL_STATES, State
from app.web.changes import changed_event
from app.web.forms import LARGEST_ID, Id, Offset
from app.web.rendering import redirect, render
from app.web.services import Db

# A page opens at the end of a long log, and skips ahead when one outruns it.
MOST_BEHIND = 512 * 1024

VIEWS = {
    "all": frozenset(),
    "active": frozenset(State) - FINAL_STATES,
    "completed": frozenset({State.COMPLETED}),
    "failed": frozenset({State.FAILED, State.TIMEOUT, State.OUT_OF_MEMORY}),
}

router = APIRouter()


async def _task(viewer: Viewer, db: Db, job_id: Id, task: int | None = None) -> TaskView:
    return await db.read(view_task, viewer, job_id, task)


Task = Annotated[TaskView, Depends(_task)]


@router.get("/")
async def home(request: Request, viewer: Viewer, seats: Seats, db: Db) -> Response:
    jobs, _ = await db.read(records.list_jobs, viewer, (), None, 1)
    if jobs or any(seat.is_set_up for seat in seats):
        return redirect("/jobs")
    this_machine_is_on = await db.read(connections.this_machine_is_on, viewer)
    return render(request, "welcome.html", seats=seats, this_machine_is_on=this_machine_is_on)


@router.get("/jobs")
async def show_all(
    request: Request,
    viewer: Viewer,
    seats: Seats,
    db: Db,
    view: Literal["all", "active", "completed", "failed"] = "all",
    before: Annotated[int | None, Query(ge=1, le=LARGEST_ID)] = None,
) -> Response:
    rows, last = await db.read(records.list_jobs, viewer, VIEWS[view], before)
    context = {"rows": rows, "last": last, "view": view, "views": VIEWS, "seats": seats}
    return render(request, "jobs/list.html", error=None, now=now(), **context)


@router.get("/jobs/{job_id}")
async def show(request: Request, view: Task, db: Db, output: JobOutput) -> Response:
    job = view.own.job
    streams: list[Stream] = ["stdout"] if job.stdout == job.stderr else ["stdout", "stderr"]
    return render(
        request,
        "jobs/job.html",
        job=job,
        seat=view.own.seat,
        task=view.task,
        run=view.run,
        source=await db.read(records.source_of, job),
        logs={stream: output.path(view, stream) for stream in streams},
        results_saved=await db.read(records.results_saved, job),
        now=now(),
    )


@router.post("/jobs/{job_id}/cancel")
async def cancel(
    viewer: Viewer, desk: JobDesk, job_id: Id, at_once: Annotated[bool, Form()] = False
) -> Response:
    await desk.cancel(viewer, job_id, at_once=at_once)
    return redirect(f"/jobs/{job_id}")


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
