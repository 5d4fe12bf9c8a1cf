import statistics
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    work: str
    seconds: list[float]
    baseline: str = ""
    baseline_seconds: list[float] | None = None


def timed(action, times):
    """The seconds that each call took, after one to warm up."""
    action()
    seconds = []
    for _ in range(times):
        started = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - started)
    return seconds


def table_row(figure):
    """A figure that is not a time is a sentence."""
    if isinstance(figure, str):
        return f"| {figure} |{' |' * 5}"
    median = statistics.median(figure.seconds)
    cells = [figure.work, f"{median * 1000:.1f}", "", figure.baseline, "", ""]
    if len(figure.seconds) > 1:
        p95 = statistics.quantiles(figure.seconds, n=20, method="inclusive")[-1]
        cells[2] = f"{p95 * 1000:.1f}"
    if figure.baseline_seconds:
        baseline = statistics.median(figure.baseline_seconds)
        cells[-2:] = f"{baseline * 1000:.0f}", f"{baseline / median:.1f}"
    return f"| {' | '.join(cells)} |"


HEADING = (
    "| Work | Median ms | p95 ms | Baseline | Its median ms | Times faster |\n" + "|---" * 6 + "|"
)
