from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Request, Response

from app.accounts.access import Viewer
from app.clusters import connections
from app.clusters.alerts import Seats
from app.db import now
from app.jobs import records
from app.jobs.desk import JobDesk
from app.jobs.output import JobOutput, Stream
from app.jobs.pages.logs import Task
from app.schedulers.reports import FINAL_STATES, State
from app.web.forms import LARGEST_ID, Id
from app.web.rendering import redirect, render
from app.web.services import Db

VIEWS = {
    "all": frozenset(),
    "active": frozenset(State) - FINAL_STATES,
    "completed": frozenset({State.COMPLETED}),
    "failed": frozenset({State.FAILED, State.TIMEOUT, State.OUT_OF_MEMORY}),
}

router = APIRouter()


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
