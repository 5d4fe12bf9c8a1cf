"""Figures, their targets, and the table that shows both."""

import statistics
import time
from dataclasses import dataclass

COLUMNS = ("Work", "Median", "p95", "Baseline", "Its median", "Times faster", "Target")


@dataclass(frozen=True)
class Figure:
    """Times. Its target is one of the last three fields, the limits being in milliseconds."""

    work: str
    seconds: list[float]
    baseline: str = ""
    baseline_seconds: list[float] | None = None
    times_faster: float | None = None
    median_under: int | None = None
    p95_under: int | None = None

    @property
    def median(self):
        return 1000 * statistics.median(self.seconds)

    @property
    def p95(self):
        if len(self.seconds) == 1:
            return self.median
        return 1000 * statistics.quantiles(self.seconds, n=20, method="inclusive")[-1]

    def cells(self):
        own = [self.work, f"{self.median:.1f} ms", f"{self.p95:.1f} ms" * (len(self.seconds) > 1)]
        if not self.baseline_seconds:
            return [*own, "", "", "", self._verdict(None)]
        theirs = 1000 * statistics.median(self.baseline_seconds)
        ratio = theirs / self.median
        return [*own, self.baseline, f"{theirs:.0f} ms", f"{ratio:.1f}", self._verdict(ratio)]

    def _verdict(self, ratio):
        if self.times_faster:
            return verdict(f"{self.times_faster} times", ratio >= self.times_faster)
        if self.median_under:
            return verdict(f"under {self.median_under} ms", self.median < self.median_under)
        if self.p95_under:
            return verdict(f"p95 under {self.p95_under} ms", self.p95 < self.p95_under)
        return ""


@dataclass(frozen=True)
class Amount:
    """A figure that is not a time."""

    work: str
    value: float
    unit: str
    under: int | None = None

    def cells(self):
        target = self.under and verdict(f"under {self.under}", self.value < self.under)
        return [self.work, f"{self.value:.1f} {self.unit}", "", "", "", "", target or ""]


def verdict(target, is_met):
    return f"{target}: {'met' if is_met else '**missed**'}"


def timed(action, times):
    """The seconds that each call took, after one to warm up."""
    action()
    seconds = []
    for _ in range(times):
        started = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - started)
    return seconds


def table_row(cells):
    return f"| {' | '.join(cells)} |"
