"""The jobs behind a report, with only what a supervisor may see of each."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy
from sqlmodel import Session, case, col, select

from app.jobs.models import Job
from app.schedulers.reports import State
from app.usage.figures import Figures, Measure
from app.usage.ledger import itemising
from app.usage.models import SeenJob, SeenRun
from app.usage.periods import Period
from app.usage.scopes import Labels, Scope

PAGE = 50


@dataclass(frozen=True)
class Record:
    own_id: int | None  # Set if the job is the viewer's.
    scheduler_id: str | None
    name: str
    state: State
    labels: Labels
    started_at: datetime
    figures: Figures  # Of its part within the period.


def records(
    session: Session,
    scope: Scope,
    period: Period,
    measure: Measure,
    *,
    running: bool = False,
    offset: int = 0,
    limit: int = PAGE,
) -> list[Record]:
    scope.require_detail()
    running_at = period.now if running else None
    items = itemising.items(
        session, scope.windows, period.span, measure.amount, running_at, offset, limit
    )
    own = _own_jobs(session, [item.job_id for item in items if not item.seen], scope.viewer.id)
    seen = _seen_jobs(session, [item.job_id for item in items if item.seen])
    return [
        Record(
            *(seen if item.seen else own)[item.job_id],
            labels=scope.labels[item.cell[0]],
            started_at=period.calendar.moment(item.start),
            figures=Figures.of([item.cell]).model_copy(update={"jobs": 1}),
        )
        for item in items
    ]


_Facts = dict[int, tuple[int | None, str | None, str, State]]


def _own_jobs(session: Session, job_ids: Collection[int], viewer_id: int) -> _Facts:
    own_id = case((col(Job.owner_id) == viewer_id, Job.id))
    query = sqlalchemy.select(
        col(Job.id), own_id, *map(col, (Job.scheduler_id, Job.name, Job.state))
    )
    rows = session.connection().execute(query.where(col(Job.id).in_(job_ids)))
    return {row[0]: row[1:] for row in rows}


def _seen_jobs(session: Session, job_ids: Collection[int]) -> _Facts:
    """A job's state is that of its last run, unless another is still running."""
    query = select(SeenJob, SeenRun.state).join(SeenRun)
    query = query.where(col(SeenJob.id).in_(job_ids))
    rows = session.exec(query.order_by(col(SeenRun.ended_at).nulls_last()))
    return {job.id: (None, job.scheduler_id, job.name, State(state)) for job, state in rows}
