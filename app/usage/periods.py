"""The period that a report covers, and the one before it."""

import re
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from typing import NamedTuple

from app.errors import Invalid
from app.spec.quantities import DAY
from app.usage.calendar import Calendar, Step
from app.usage.spans import Span, stamp

MOST_STEPS = 1200


class Preset(NamedTuple):
    label: str
    step: Step
    first: int  # In steps from the present one.
    last: int


PRESETS = {
    "7d": Preset("Last 7 days", Step.DAY, -6, 0),
    "30d": Preset("Last 30 days", Step.DAY, -29, 0),
    "90d": Preset("Last 90 days", Step.DAY, -89, 0),
    "12m": Preset("Last 12 months", Step.MONTH, -11, 0),
    "week": Preset("This week", Step.WEEK, 0, 0),
    "last-week": Preset("Last week", Step.WEEK, -1, -1),
    "month": Preset("This month", Step.MONTH, 0, 0),
    "last-month": Preset("Last month", Step.MONTH, -1, -1),
}
DEFAULT = "30d"


@dataclass(frozen=True)
class Period:
    calendar: Calendar
    span: Span
    now: int

    @classmethod
    def named(cls, calendar: Calendar, now: int, name: str) -> Period:
        if not (preset := PRESETS.get(name)):
            raise Invalid(f"Choose a period from: {', '.join(PRESETS)}.", field="period")
        start = calendar.edge(preset.step, now, preset.first)
        return cls(calendar, Span(start, calendar.edge(preset.step, now, preset.last + 1)), now)

    @classmethod
    def between(cls, calendar: Calendar, now: int, first: str, last: str) -> Period:
        """Each is a date, which counts whole, or a moment. By default, 30 days up to today."""
        end = _read(calendar, last, "to", ahead=1) if last else calendar.edge(Step.DAY, now, 1)
        start = _read(calendar, first, "from") if first else calendar.edge(Step.DAY, end - 1, -29)
        if start >= end:
            raise Invalid("The period must begin before it ends.", field="from")
        return cls(calendar, Span(start, end), now)

    @property
    def elapsed(self) -> Span:
        """Without the days that are yet to come."""
        return Span(self.span.start, min(self.span.end, self.calendar.edge(Step.DAY, self.now, 1)))

    @cached_property
    def before(self) -> Period:
        """As many months, days or seconds. Of an unfinished period, as much as has gone by."""
        calendar, (start, end) = self.calendar, self.span
        first, after = calendar.day(start), calendar.day(end)
        if calendar.whole(Step.MONTH, self.span) == self.span:
            months = (after.year - first.year) * 12 + after.month - first.month
            earlier = calendar.edge(Step.MONTH, start, -months)
        elif calendar.whole(Step.DAY, self.span) == self.span:
            earlier = calendar.edge(Step.DAY, start, -(after - first).days)
        else:
            earlier = start - self.span.seconds
        until = min(earlier + self.now - start, start) if start < self.now < end else start
        return Period(calendar, Span(earlier, until), self.now)

    @property
    def natural_step(self) -> Step:
        days = self.elapsed.seconds / DAY
        return Step.DAY if days < 46 else Step.WEEK if days < 185 else Step.MONTH

    def divided(self, step: Step) -> list[Period]:
        """Its days, weeks or months so far. The first and the last may be partial."""
        if self.elapsed.seconds > MOST_STEPS * DAY * {Step.DAY: 1, Step.WEEK: 7}.get(step, 31):
            message = f"That is more than {MOST_STEPS:,} {step}s. Choose a shorter period."
            raise Invalid(message, field="from")
        steps = self.calendar.steps(step, self.elapsed)
        return [Period(self.calendar, one.within(self.span), self.now) for one in steps]

    @property
    def first_day(self) -> date:
        return self.calendar.day(self.span.start)

    @property
    def last_day(self) -> date:
        return self.calendar.day(self.span.end - 1)

    @cached_property
    def bounds(self) -> dict[str, str]:
        """What `between` takes to give this period."""
        if self.calendar.whole(Step.DAY, self.span) == self.span:
            return {"from": self.first_day.isoformat(), "to": self.last_day.isoformat()}
        start, end = (self.calendar.moment(edge).isoformat() for edge in self.span)
        return {"from": start, "to": end}

    def __str__(self) -> str:
        """Such as "3 to 9 Mar 2026"."""
        first, last = self.first_day, self.last_day
        if self.calendar.whole(Step.DAY, self.span) != self.span:
            return " to ".join(map(self._exactly, self.span))
        if first == last:
            return in_words(first)
        shared = (first.year == last.year) + (first.replace(day=1) == last.replace(day=1))
        return f"{' '.join(in_words(first).split()[: 3 - shared])} to {in_words(last)}"

    def _exactly(self, seconds: int) -> str:
        moment = self.calendar.moment(seconds)
        return f"{in_words(moment)} {moment:%H:%M}".removesuffix(" 00:00")


def in_words(day: date) -> str:
    return f"{day.day} {day:%b %Y}"


def _read(calendar: Calendar, text: str, field: str, ahead: int = 0) -> int:
    # In an address, the + of an offset arrives as a space unless it was escaped.
    text = re.sub(r"(T[0-9:.]+) ([0-9:]+)$", r"\1+\2", text.strip())
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        message = "Write a date as 2026-03-31, or a moment as 2026-03-31T14:00."
        raise Invalid(message, field=field) from None
    if not 1970 <= moment.year <= 2200:
        raise Invalid("Choose a year from 1970 to 2200.", field=field)
    if len(text) <= len("2026-03-31"):
        return calendar.midnight(Step.DAY.first_day(moment.date(), ahead))
    return stamp(moment if moment.tzinfo else moment.replace(tzinfo=calendar.zone))
