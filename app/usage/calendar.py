"""Days, weeks and months in the lab's time zone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from enum import StrEnum
from zoneinfo import ZoneInfo

from app.usage.spans import Span, stamp, without


class Step(StrEnum):
    DAY = "day"
    WEEK = "week"
    MONTH = "month"

    def first_day(self, day: date, ahead: int = 0) -> date:
        """Of the step that holds `day`, or of one that many steps on. Weeks begin on Monday."""
        if self is Step.DAY:
            return day + timedelta(days=ahead)
        if self is Step.WEEK:
            return day + timedelta(days=-day.weekday(), weeks=ahead)
        year, month = divmod(day.year * 12 + day.month - 1 + ahead, 12)
        return date(year, month + 1, 1)


@dataclass(frozen=True)
class Calendar:
    zone: ZoneInfo

    def moment(self, seconds: int) -> datetime:
        return datetime.fromtimestamp(seconds, self.zone)

    def day(self, seconds: int) -> date:
        return self.moment(seconds).date()

    def midnight(self, day: date) -> int:
        return stamp(datetime.combine(day, time(), self.zone))

    def edge(self, step: Step, seconds: int, ahead: int = 0) -> int:
        """The start of the step that holds this second, or of one that many steps on."""
        return self.midnight(step.first_day(self.day(seconds), ahead))

    def steps(self, step: Step, span: Span) -> Iterator[Span]:
        """Every step that the span touches, whole."""
        start = self.edge(step, span.start)
        while span.seconds and start < span.end:
            yield Span(start, end := self.edge(step, start, 1))
            start = end

    def whole(self, step: Step, span: Span) -> Span:
        """The part of the span that is made of whole steps."""
        return Span(self.edge(step, span.start - 1, 1), self.edge(step, span.end))

    def tiling(
        self, span: Span, steps: Sequence[Step] = (Step.MONTH, Step.WEEK, Step.DAY)
    ) -> Iterator[tuple[Step | None, Span]]:
        """The span as whole months, then weeks, then days, and with None what is left of a day."""
        if not steps:
            yield None, span
            return
        if (whole := self.whole(steps[0], span)).seconds:
            yield steps[0], whole
        for rest in without(span, [whole]):
            yield from self.tiling(rest, steps[1:])
