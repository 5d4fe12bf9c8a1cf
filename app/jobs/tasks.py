"""An array as a table: each task's parameters, state, run time and metric."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Select, String, case, type_coerce
from sqlmodel import Session, col, func

from app.errors import Invalid
from app.jobs import records
from app.jobs.models import Job, Run
from app.schedulers.reports import State
from app.spec.arrays import parse_tasks
from app.spec.quantities import DAY
from app.spec.sweeps import Parameter, Sweep
from app.web.spreadsheets import to_csv

PAGE = 100
PARAMETER = "$"  # Sets a parameter's column apart from the others, in a sort order.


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
    rows: list[Task]

    def values(self, row: Task) -> dict[str, str]:
        return {parameter.name: _value(parameter, row) for parameter in self.parameters}

    def sorted_by(self, order: str) -> "Table":
        """By a column's name, with `-` before it for descending. Blanks come last either way."""
        cell = self._column(order.removeprefix("-"))
        cells = [(cell(row), row) for row in self.rows]
        keys = {value: _naturally(value) for value in {value for value, _ in cells}}
        ranked = [pair for pair in cells if keys[pair[0]]]
        ranked.sort(key=lambda pair: keys[pair[0]], reverse=order.startswith("-"))
        blank = [row for value, row in cells if not keys[value]]
        return Table(self.parameters, [row for _, row in ranked] + blank)

    def to_csv(self) -> bytes:
        heading = ["task", *(parameter.name for parameter in self.parameters), *Task._fields[1:]]
        return to_csv(heading, ([r.task, *self.values(r).values(), *r[1:]] for r in self.rows))

    def _column(self, name: str) -> Callable[[Task], Any]:
        if name in Task._fields:
            return lambda row: getattr(row, name)
        for parameter in self.parameters:
            if name == PARAMETER + parameter.name:
                return lambda row: _value(parameter, row)
        raise Invalid(f"The table has no column “{name}” to sort by.", field="sort")


def table(session: Session, job: Job, state: State | None = None, order: str = "task") -> Table:
    # Plain columns, since making objects and dates of thousands of runs would take too long.
    end = func.coalesce(Run.ended_at, case((col(Run.state) == State.RUNNING, "now")))
    query = Select[Any](
        col(Run.task),
        func.lower(type_coerce(Run.state, String)),
        func.round((func.julianday(end) - func.julianday(Run.started_at)) * DAY),
        col(Run.exit_code),
        col(Run.metric),
        func.json_extract(Run.diagnosis, "$.title"),
    ).where(col(Run.job_id) == job.id, ~col(Run.superseded))
    seen = {row[0]: Task._make(row) for row in session.connection().execute(query).all()}

    # Tasks that have no run yet stand as the array's waiting ones do.
    unseen = next((s for s in ("pending", "held", "unknown") if s in job.tasks), job.state.value)
    rows = [seen.get(task) or Task(task, unseen) for task in parse_tasks(job.array)]
    sweep = (records.source_of(session, job).spec or {}).get("sweep")
    parameters = Sweep.model_construct(**sweep).parameters() if sweep else []
    if state:
        rows = [row for row in rows if row.state == state]
    return Table(parameters, rows) if order == "task" else Table(parameters, rows).sorted_by(order)


def _value(parameter: Parameter, row: Task) -> str:
    return parameter.values[row.task // parameter.stride % len(parameter.values)]


def _naturally(value: Any) -> tuple[Any, ...]:
    """Numbers by their size, before words. Empty for what is missing or not a number at all."""
    try:
        number = float(value.rstrip("%") if isinstance(value, str) else value)
    except ValueError:
        return (1, value)
    except TypeError:
        return ()
    return () if math.isnan(number) else (0, number)
