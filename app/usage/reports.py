"""A scope's figures for a period, beside those for the one before."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from sqlmodel import Session

from app.usage.calendar import Step
from app.usage.figures import NOTHING, Figures
from app.usage.ledger import summing
from app.usage.ledger.models import AMOUNTS
from app.usage.ledger.summing import Cell
from app.usage.periods import Period
from app.usage.scopes import Dimension, Scope


class Line(NamedTuple):
    key: str
    figures: Figures
    before: Figures | None = None


@dataclass(frozen=True)
class Report:
    scope: Scope
    period: Period
    cells: Sequence[Cell]
    cells_before: Sequence[Cell]

    @cached_property
    def total(self) -> Figures:
        return Figures.of(self.cells)

    @cached_property
    def before(self) -> Figures:
        return Figures.of(self.cells_before)

    @cached_property
    def in_use(self) -> Scope:
        """Most strands add nothing to a period, and need not be looked up for each of its parts."""
        return self.scope.among(cell[0] for cell in self.cells)

    def lines(self, by: Dimension) -> list[Line]:
        """The largest first."""
        key_of = self.scope.keys(by)
        now, before = grouped(self.cells, key_of), grouped(self.cells_before, key_of)
        lines = [Line(key, now.get(key, NOTHING), before.get(key, NOTHING)) for key in now | before]
        return sorted(lines, key=lambda line: (-line.figures.gpu, -line.figures.cpu, line.key))


def report(session: Session, scope: Scope, period: Period) -> Report:
    cells, before = (
        summing.by_strand(session, period.calendar, scope.windows, one.span)
        for one in (period, period.before)
    )
    return Report(scope, period, cells, before)


def total(session: Session, scope: Scope, period: Period) -> Figures:
    return Figures.of(summing.by_part(session, period.calendar, scope.windows, [period.span]))


def lines_by(session: Session, made: Report, by: Dimension | Step) -> list[Line]:
    """A day, week or month has the date on which it begins as its key."""
    if isinstance(by, Dimension):
        return made.lines(by)
    parts = made.period.divided(by)
    spans = [part.span for part in parts]
    cells = summing.by_part(session, made.period.calendar, made.in_use.windows, spans)
    keys = (by.first_day(part.first_day).isoformat() for part in parts)
    return list(map(Line, keys, in_order(cells, len(parts)), strict=True))


def grouped[K: Hashable](cells: Iterable[Cell], key_of: Mapping[int, K]) -> dict[K, Figures]:
    """Summed by their strands' keys, without those that come to nothing."""
    groups = defaultdict(list)
    for cell in cells:
        groups[key_of[cell[0]]].append(cell)
    return {key: figures for key, own in groups.items() if (figures := Figures.of(own))}


def in_order(cells: Iterable[Cell], parts: int, amounts: Sequence[str] = AMOUNTS) -> list[Figures]:
    """Summed for each part of a period."""
    groups: list[list[Cell]] = [[] for _ in range(parts)]
    for cell in cells:
        groups[cell[0]].append(cell)
    return [Figures.of(own, amounts) if own else NOTHING for own in groups]
