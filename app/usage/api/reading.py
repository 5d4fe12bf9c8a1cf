from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel
from sqlmodel import Session

from app.accounts.access import Caller
from app.schedulers.reports import State
from app.usage import records
from app.usage.calendar import Step
from app.usage.figures import Figures
from app.usage.gaps import Gap, gaps_in
from app.usage.holdings import holdings
from app.usage.keeper import Books
from app.usage.questions import Asked, measure_named
from app.usage.reports import Line, lines_by, report
from app.usage.scopes import Dimension
from app.web.forms import Offset
from app.web.listing import Listing, next_page
from app.web.services import Db

router = APIRouter(prefix="/usage", tags=["usage"])


class FiguresOut(BaseModel):
    """Null means that it was not measured. Rates and efficiencies run from 0 to 1."""

    jobs: int
    runs: int
    gpu_hours: float | None
    cpu_hours: float | None
    ram_gib_hours: float | None
    failed: int
    failure_rate: float | None
    mean_wait_seconds: float | None
    gpu_efficiency: float | None
    cpu_efficiency: float | None
    ram_efficiency: float | None
    idle_gpu_hours: float | None
    spare_ram_gib_hours: float | None
    failed_gpu_hours: float | None
    failed_cpu_hours: float | None

    @classmethod
    def of(cls, figures: Figures) -> FiguresOut:
        return cls.model_validate(figures.published())


class LineOut(FiguresOut):
    key: str | None
    before: FiguresOut | None


class UsageOut(Listing[LineOut]):
    start: datetime
    end: datetime
    total: FiguresOut
    before: FiguresOut
    before_is_partial: bool
    gaps: list[Gap]
    uncounted_jobs: int  # Fetched, but not in the figures yet.


class RecordOut(FiguresOut):
    id: int | None  # Only of your own jobs.
    scheduler_id: str | None
    name: str
    state: State
    started_at: datetime
    labels: dict[Dimension, str | None]


class HoldingOut(BaseModel):
    member: str
    gpus: dict[str, int]
    underused: int


class Refreshed(BaseModel):
    complete: bool


@router.get("")
async def get_usage(
    caller: Caller, db: Db, books: Books, asked: Asked, by: Dimension | Step = Dimension.MEMBER
) -> UsageOut:
    """The figures of the groups that you lead, or else your own, beside the period before."""
    period, backlog = asked.period, await books.catch_up(asked.period.now)

    def answer(session: Session) -> UsageOut:
        scope = asked.scope(session, caller)
        made = report(session, scope, period)
        gaps = gaps_in(session, scope, period)
        return UsageOut(
            items=[_line(line) for line in lines_by(session, made, by)],
            start=period.calendar.moment(period.span.start),
            end=period.calendar.moment(period.span.end),
            total=FiguresOut.of(made.total),
            before=FiguresOut.of(made.before),
            before_is_partial=gaps.before_is_partial,
            gaps=gaps.found,
            uncounted_jobs=backlog,
        )

    return await db.read(answer)


@router.get("/jobs")
async def list_usage_jobs(
    request: Request,
    caller: Caller,
    db: Db,
    books: Books,
    asked: Asked,
    measure: str = "jobs",
    running: bool = False,
    offset: Offset = 0,
    limit: Annotated[int, Query(ge=1, le=500)] = records.PAGE,
) -> Listing[RecordOut]:
    """The jobs that add to a measure, the largest first, each with its part of the period."""
    await books.catch_up(asked.period.now)
    scope = await db.read(asked.scope, caller)
    page = {"offset": offset, "limit": limit + 1}
    found = await db.read(
        records.records, scope, asked.period, measure_named(measure), running=running, **page
    )
    following = next_page(request, offset=offset + limit if len(found) > limit else None)
    return Listing(items=[_record(record) for record in found[:limit]], next=following)


@router.get("/now")
async def list_holdings(caller: Caller, db: Db, books: Books, asked: Asked) -> Listing[HoldingOut]:
    """Who holds how many GPUs of which model."""
    await books.catch_up(asked.period.now, roughly=True)
    held = await db.read(holdings, await db.read(asked.scope, caller), asked.period.now)
    return Listing(items=[HoldingOut.model_validate(one, from_attributes=True) for one in held])


@router.post("/refresh")
async def refresh_usage(caller: Caller, books: Books) -> Refreshed:
    """Ask your own clusters for news now, and wait up to 45 seconds until it is counted."""
    return Refreshed(complete=await books.refresh(caller))


def _line(line: Line) -> LineOut:
    before = None if line.before is None else line.before.published()
    return LineOut.model_validate(
        {**line.figures.published(), "key": line.key or None, "before": before}
    )


def _record(record: records.Record) -> RecordOut:
    labels = {dimension: key or None for dimension, key in record.labels._asdict().items()}
    return RecordOut.model_validate(
        {**vars(record), **record.figures.published(), "id": record.own_id, "labels": labels}
    )
