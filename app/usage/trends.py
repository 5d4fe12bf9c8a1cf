"""A measure over time, divided among the few who account for most of it."""

from dataclasses import dataclass
from itertools import chain

from sqlmodel import Session

from app.usage.calendar import Step
from app.usage.figures import Figures, Measure
from app.usage.ledger import summing
from app.usage.periods import Period
from app.usage.reports import Report, grouped, in_order
from app.usage.scopes import Dimension

MOST_SERIES = 7  # Charts have as many colours, and a grey for the rest.


@dataclass(frozen=True)
class Column:
    label: str
    period: Period
    figures: Figures  # With only the measure filled in.
    values: list[float]  # For each series.


@dataclass(frozen=True)
class Trend:
    series: list[str | None]  # None stands for all the rest.
    columns: list[Column]


def trend(session: Session, report: Report, step: Step, by: Dimension, measure: Measure) -> Trend:
    def size(figures: Figures) -> float:
        return getattr(figures, measure.figure) or 0

    scope, parts = report.in_use, report.period.divided(step)
    sizes = {key: size(figures) for key, figures in grouped(report.cells, scope.keys(by)).items()}
    ranked = sorted(sizes, key=lambda key: (-sizes[key], key))
    named = [key for key in ranked[:MOST_SERIES] if sizes[key]]
    rest = ranked[len(named) :]
    series: list[str | None] = [*named, None] if any(sizes[key] for key in rest) else [*named]

    # The last two tell whether the measure is known at all.
    amounts = list(dict.fromkeys([measure.amount or "jobs", "seconds", "cpu"]))
    calendar, spans = report.period.calendar, [part.span for part in parts]
    cells = [
        summing.by_part(session, calendar, scope.only(by, keys).windows, spans, amounts)
        for keys in (*({key} for key in named), set(rest))
    ]
    totals = in_order(chain.from_iterable(cells), len(parts), amounts)
    shares = [in_order(own, len(parts), amounts) for own in cells[: len(series)]]
    columns = [
        Column(_label(part, step), part, total, list(map(size, own)))
        for part, total, *own in zip(parts, totals, *shares, strict=True)
    ]
    return Trend(series, columns)


def _label(part: Period, step: Step) -> str:
    day = part.first_day
    return f"{day:%b %Y}" if step is Step.MONTH else f"{day.day} {day:%b}"
