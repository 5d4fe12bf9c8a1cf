"""An array as a table: each task's parameters, state, run time and metric."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Select, String, case, type_coerce
from sqlmodel import Session, col, func

from app.clusters.profiles import Profiles
from app.errors import Invalid
from app.jobs import records
from app.jobs.models import Job, Run, Source
from app.jobs.records import OwnJob
from app.schedulers.reports import State
from app.spec.arrays import parse_tasks
from app.spec.body import sweeping
from app.spec.quantities import DAY
from app.spec.sweeps import Parameter, Sweep
from app.web.spreadsheets import to_csv

PAGE = 100
PARAMETER = "$"  # Sets a parameter's column apart from the others, in a sort order.

# Plain values, since making objects and dates of thousands of runs would take too long.
_END = func.coalesce(Run.ended_at, case((col(Run.state) == State.RUNNING, "now")))
_COLUMNS: dict[str, Any] = {
    "task": Run.task,
    "state": func.lower(type_coerce(Run.state, String)),
    "seconds": func.round((func.julianday(_END) - func.julianday(Run.started_at)) * DAY),
    "exit_code": Run.exit_code,
    "metric": Run.metric,
    "cause": func.json_extract(Run.diagnosis, "$.title"),
}


class Task(NamedTuple):
    task: int
    state: str
    seconds: float | None = None
    exit_code: int | None = None
    metric: str | None = None
    cause: str | None = None


@dataclass(frozen=True)
class Table:
    parameters: list[Parameter]
    first_task: int  # The number of the sweep's first point.
    rows: list[Task]
    total: int  # With the rows of other pages.

    def values(self, row: Task) -> dict[str, str]:
        point = row.task - self.first_task
        return {parameter.name: parameter.value_at(point) for parameter in self.parameters}

    def to_csv(self) -> bytes:
        heading = ["task", *(parameter.name for parameter in self.parameters), *Task._fields[1:]]
        return to_csv(heading, ([r.task, *self.values(r).values(), *r[1:]] for r in self.rows))


def table(
    session: Session, profiles: Profiles, own: OwnJob, state: State | None, order: str, part: slice
) -> Table:
    """`order` is a column's name, with `-` before it for descending."""
    job, first_task = own.job, profiles.scheduler(own.seat.cluster).first_task
    parameters = _parameters(records.source_of(session, job))
    tasks: Sequence[int] = parse_tasks(job.array)
    if state:
        states = _cells(session, job, "state", tasks)
        tasks = [task for task, its in zip(tasks, states, strict=True) if its == state]

    column = order.removeprefix("-")
    if swept := next((one for one in parameters if column == PARAMETER + one.name), None):
        cells: Sequence[Any] = [swept.value_at(task - first_task) for task in tasks]
    else:
        cells = _cells(session, job, column, tasks)
    shown = _sorted(tasks, cells, descending=order.startswith("-"))[part]

    query = _latest(job, *_COLUMNS.values())
    query = query if part.stop is None else query.where(col(Run.task).in_(shown))
    seen = {row[0]: Task._make(row) for row in session.connection().execute(query).all()}
    state_without_run = _states_without_runs(job)
    rows = [seen.get(task) or Task(task, state_without_run(task)) for task in shown]
    return Table(parameters, first_task, rows, len(tasks))


def _parameters(source: Source) -> list[Parameter]:
    if sweep := (source.spec or {}).get("sweep"):
        return Sweep.model_construct(**sweep).parameters()
    return sweeping.parameters_in(source.script)


def _latest(job: Job, *columns: Any) -> Select[Any]:
    return Select[Any](*columns).where(col(Run.job_id) == job.id, ~col(Run.superseded))


def _cells(session: Session, job: Job, column: str, tasks: Sequence[int]) -> Sequence[Any]:
    if column == "task":
        return tasks
    if column not in _COLUMNS:
        raise Invalid(f"The table has no column “{column}” to sort by.", field="sort")
    rows = session.connection().execute(_latest(job, Run.task, _COLUMNS[column])).all()
    cells: dict[int, Any] = dict(map(tuple, rows))
    if column == "state":
        state_without_run = _states_without_runs(job)
        return [cells.get(task) or state_without_run(task) for task in tasks]
    return [cells.get(task) for task in tasks]


def _sorted(tasks: Sequence[int], cells: Sequence[Any], *, descending: bool) -> list[int]:
    """Numbers by their size, then words, then blanks, in either direction."""
    numbers, words, blanks = {}, {}, []
    for task, cell in zip(tasks, cells, strict=True):
        try:
            number = math.nan if cell is None else float(str(cell).rstrip("%"))
        except ValueError:
            words[task] = cell
            continue
        if math.isnan(number):
            blanks.append(task)
        else:
            numbers[task] = number
    ranked = (sorted(keys, key=keys.__getitem__, reverse=descending) for keys in (numbers, words))
    return [task for group in (*ranked, blanks) for task in group]


def _states_without_runs(job: Job) -> Callable[[int], str]:
    """Such tasks were dropped, or else stand as the array's waiting ones do."""
    dropped = set(parse_tasks(job.dropped_tasks))
    waiting = next(
        (word for word in ("pending", "held", "unknown") if word in job.tasks), job.state
    )
    return lambda task: State.CANCELLED if task in dropped else waiting
