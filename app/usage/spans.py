"""Stretches of time in whole seconds, and sets of them."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple


class Span(NamedTuple):
    """From `start` up to, but not including, `end`. Both are seconds since 1970."""

    start: int
    end: int

    @property
    def seconds(self) -> int:
        return max(self.end - self.start, 0)

    def within(self, other: Span) -> Span:
        return Span(max(self.start, other.start), min(self.end, other.end))


ALWAYS = Span(-(2**40), 2**40)

Spans = tuple[Span, ...]  # In order, with none empty and none touching another.


def stamp(moment: datetime) -> int:
    return int(moment.timestamp())


def joined(spans: Iterable[Span]) -> Spans:
    merged: list[Span] = []
    for span in sorted(span for span in spans if span.seconds):
        if merged and span.start <= merged[-1].end:
            merged[-1] = Span(merged[-1].start, max(merged[-1].end, span.end))
        else:
            merged.append(span)
    return tuple(merged)


def clipped(spans: Iterable[Span], to: Span) -> Spans:
    return joined(span.within(to) for span in spans)


def without(span: Span, holes: Iterable[Span]) -> Spans:
    edges = [span.start, *(edge for hole in clipped(holes, span) for edge in hole), span.end]
    return joined(map(Span, edges[::2], edges[1::2], strict=True))


def covers(spans: Iterable[Span], moment: int) -> bool:
    return any(span.start <= moment < span.end for span in spans)
