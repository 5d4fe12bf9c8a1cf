"""Pages of many jobs: the overview, the history and a comparison."""

import asyncio
from datetime import timedelta
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request, Response

from app.accounts.access import Viewer
from app.clusters import connections
from app.clusters.alerts import Seats
from app.clusters.profiles import Sites
from app.db import now
from app.errors import Invalid
from app.jobs import comparing, history, overview
from app.jobs.following import Tracking
from app.schedulers.reports import FAILED_STATES, FINAL_STATES, State
from app.web.diffs import diff
from app.web.forms import AnyId
from app.web.rendering import render
from app.web.services import Db
from app.web.spreadsheets import csv_file

VIEWS = {
    "all": frozenset(),
    "active": frozenset(State) - FINAL_STATES - {State.UNKNOWN},
    "completed": frozenset({State.COMPLETED}),
    "failed": FAILED_STATES | {State.UNKNOWN},
    "cancelled": frozenset({State.CANCELLED}),
}

router = APIRouter()


async def _filter(
    q: str = "",
    view: Literal["all", "active", "completed", "failed", "cancelled"] = "all",
    cluster: str = "",
    origin: Literal["", "portal", "shell"] = "",
    days: Annotated[int, Query(ge=0, le=36500)] = 0,
) -> history.Filter:
    since = now() - timedelta(days=days) if days else None
    return history.Filter(q, VIEWS[view], cluster, origin == "shell" if origin else None, since)


Wanted = Annotated[history.Filter, Depends(_filter)]


@router.get("/")
async def home(
    request: Request, viewer: Viewer, seats: Seats, db: Db, sites: Sites, tracking: Tracking
) -> Response:
    tracking.look(seats)
    found = await db.read(overview.overview, sites, viewer)
    if found.finished or found.attention or any(seat.is_set_up for seat in seats):
        context = {"overview": found, "shown": overview.SHOWN, "seats": seats, "now": now()}
        return render(request, "jobs/overview.html", error=None, **context)
    this_machine_is_on = await db.read(connections.this_machine_is_on, viewer)
    return render(request, "welcome.html", seats=seats, this_machine_is_on=this_machine_is_on)


@router.get("/jobs")
async def show_all(
    request: Request,
    viewer: Viewer,
    seats: Seats,
    db: Db,
    tracking: Tracking,
    wanted: Wanted,
    before: AnyId | None = None,
) -> Response:
    tracking.look(seats)
    rows, last = await db.read(history.list_jobs, viewer, wanted, before)
    context = {"rows": rows, "last": last, "views": VIEWS, "seats": seats, "now": now()}
    is_filtered = wanted != history.Filter(states=frozenset())
    return render(request, "jobs/list.html", is_filtered=is_filtered, error=None, **context)


@router.get("/jobs.csv")
async def export(viewer: Viewer, db: Db, wanted: Wanted) -> Response:
    return csv_file("jobs", await db.read(history.export, viewer, wanted))


@router.get("/compare")
async def compare(
    request: Request, viewer: Viewer, db: Db, job: Annotated[list[AnyId] | None, Query()] = None
) -> Response:
    if not job or len(set(job)) != 2:
        raise Invalid("Tick exactly two jobs to compare.")
    older, newer = await db.read(comparing.sides, viewer, job)
    lines = await asyncio.to_thread(diff, older.source.script, newer.source.script)
    return render(request, "jobs/compare.html", sides=(older, newer), lines=lines, now=now())
