"""Reports as CSV files. A cell is empty where nothing was measured."""

from sqlmodel import Session

from app.errors import Invalid
from app.usage import records
from app.usage.calendar import Step
from app.usage.figures import PUBLISHED, Figures, Measure
from app.usage.periods import Period
from app.usage.reports import lines_by, report
from app.usage.scopes import Dimension, Labels, Scope
from app.web.spreadsheets import to_csv

MOST_JOBS = 30_000


def of_report(session: Session, scope: Scope, period: Period, by: Dimension | Step) -> bytes:
    earlier = [f"{name}_before" for name in PUBLISHED if isinstance(by, Dimension)]
    rows = (
        [key, *_numbers(figures), *(() if before is None else _numbers(before))]
        for key, figures, before in lines_by(session, report(session, scope, period), by)
    )
    return to_csv([by, *PUBLISHED, *earlier], rows)


def of_jobs(
    session: Session, scope: Scope, period: Period, measure: Measure, *, running: bool
) -> bytes:
    found = records.records(session, scope, period, measure, running=running, limit=MOST_JOBS + 1)
    if len(found) > MOST_JOBS:
        raise Invalid(
            f"That is more than {MOST_JOBS:,} jobs. Choose a shorter period, or a member."
        )
    rows = (
        [one.scheduler_id, one.name, one.state, one.started_at, *one.labels, *_numbers(one.figures)]
        for one in found
    )
    return to_csv(["scheduler_id", "name", "state", "started", *Labels._fields, *PUBLISHED], rows)


def _numbers(figures: Figures) -> list[float | None]:
    return [value and round(value, 6) for value in figures.published().values()]
