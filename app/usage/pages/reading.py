"""The report, the jobs behind each of its figures, and both as CSV."""

import asyncio
from functools import partial
from typing import Any, Literal

from fastapi import APIRouter, BackgroundTasks, Request, Response
from sqlmodel import Session

from app.accounts import groups, joining
from app.accounts.access import Viewer
from app.accounts.models import Person
from app.clusters.alerts import Seats
from app.jobs.following import Tracking
from app.usage import exports, records, wording
from app.usage.calendar import Step
from app.usage.figures import CHARTED, MEASURES
from app.usage.gaps import gaps_in
from app.usage.holdings import holdings
from app.usage.keeper import Books
from app.usage.periods import DEFAULT, PRESETS
from app.usage.questions import Asked, Question, measure_named
from app.usage.reports import report, total
from app.usage.scopes import Dimension, Scope
from app.usage.trends import trend
from app.usage.waste import waste_in
from app.web.forms import Offset
from app.web.rendering import render
from app.web.services import Db
from app.web.spreadsheets import csv_file

FIRST_LINES = 30
MOST_LINES = 500

router = APIRouter()


@router.get("/usage")
async def show(
    request: Request,
    viewer: Viewer,
    seats: Seats,
    db: Db,
    books: Books,
    tracking: Tracking,
    afterwards: BackgroundTasks,
    asked: Asked,
    by: Dimension | None = None,
    step: Step | None = None,
    measure: Literal["gpu", "cpu", "ram", "jobs"] | None = None,
    more: bool = False,
) -> Response:
    backlog = await books.catch_up(asked.period.now, roughly=True)
    scope = await db.read(asked.scope, viewer)
    context = await db.read(_report, asked, scope, by, step or asked.period.natural_step, measure)
    tracking.look(seats)
    if scope.is_detailed:
        afterwards.add_task(books.look_at, scope.groups)
    context |= {"backlog": backlog, "most_lines": MOST_LINES if more else FIRST_LINES, "more": more}
    context["is_connected"] = any(seat.is_set_up for seat in seats)
    return await _page(request, "report", asked, scope, **context)


@router.get("/usage.csv")
async def export(
    viewer: Viewer, db: Db, books: Books, asked: Asked, by: Dimension | Step = Dimension.MEMBER
) -> Response:
    await books.catch_up(asked.period.now)
    scope, period = await db.read(asked.scope, viewer), asked.period
    content = await db.read(exports.of_report, scope, period, by)
    return csv_file(f"usage-by-{by}-{period.first_day}-to-{period.last_day}", content)


@router.get("/usage/jobs")
async def show_jobs(
    request: Request,
    viewer: Viewer,
    db: Db,
    books: Books,
    asked: Asked,
    measure: str = "jobs",
    running: bool = False,
    offset: Offset = 0,
) -> Response:
    await books.catch_up(asked.period.now, roughly=True)
    scope, size = await db.read(asked.scope, viewer), records.PAGE
    page = {"offset": offset, "limit": size + 1}
    found = await db.read(
        records.records, scope, asked.period, measure_named(measure), running=running, **page
    )
    context = {
        "records": found[:size],
        "total": await db.read(total, scope, asked.period),
        "earlier": max(offset - size, 0) if offset else None,
        "later": offset + size if len(found) > size else None,
    }
    return await _page(request, "jobs", asked, scope, measure=measure, running=running, **context)


@router.get("/usage/jobs.csv")
async def export_jobs(
    viewer: Viewer, db: Db, books: Books, asked: Asked, measure: str = "jobs", running: bool = False
) -> Response:
    await books.catch_up(asked.period.now)
    scope, period = await db.read(asked.scope, viewer), asked.period
    content = await db.read(exports.of_jobs, scope, period, measure_named(measure), running=running)
    return csv_file(f"jobs-{period.first_day}-to-{period.last_day}", content)


def _report(
    session: Session,
    asked: Question,
    scope: Scope,
    by: Dimension | None,
    step: Step,
    measure: str | None,
) -> dict[str, Any]:
    made = report(session, scope, asked.period)
    by = by or next((one for one in scope.dimensions if one not in asked.narrowing), Dimension.GPU)
    measure = measure or ("gpu" if made.total.gpu else "cpu" if made.total.cpu else "jobs")
    return {
        "report": made,
        "by": by,
        "step": step,
        "measure": measure,
        "lines": made.lines(by),
        "models": [line for line in made.lines(Dimension.GPU) if line.key and line.figures],
        "trend": trend(session, made, step, by, MEASURES[measure]),
        "waste": waste_in(made) if scope.is_detailed else None,
        "holdings": holdings(session, scope, asked.period.now),
        "gaps": gaps_in(session, scope, asked.period),
        **_standing(session, scope.viewer),
    }


def _standing(session: Session, viewer: Person) -> dict[str, Any]:
    return {
        "own_groups": groups.groups_of(session, viewer),
        "led_groups": groups.groups_led_by(session, viewer),
        "offers": joining.offers_to(session, viewer),
    }


def _link(asked: dict[str, str], path: str, **changes: object) -> str:
    """This page's question put to another page, with some of it changed. None drops a part."""
    if changes.get("from"):
        changes["period"] = None
    return wording.address(path, {**asked, "offset": None, "running": None, **changes})


async def _page(
    request: Request, name: str, asked: Question, scope: Scope, **context: Any
) -> Response:
    context |= {"asked": asked, "scope": scope, "period": asked.period, "words": wording}
    context |= {"presets": PRESETS, "default_period": DEFAULT, "steps": list(Step)}
    context |= {"measures": MEASURES, "charted": CHARTED}
    link = partial(_link, dict(request.query_params))
    return await asyncio.to_thread(render, request, f"usage/{name}.html", link=link, **context)
