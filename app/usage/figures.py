"""From summed amounts to the figures that people read. None means that it was not measured."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from app.usage.ledger.models import AMOUNTS, Amounts
from app.usage.ledger.summing import Cell

PER_HOUR = 1000 * 3600
PER_GIB_HOUR = 1024 * 3600

# What the API and CSV files give, in this order.
PUBLISHED = (
    *("jobs", "runs", "gpu_hours", "cpu_hours", "ram_gib_hours", "failed", "failure_rate"),
    *("mean_wait_seconds", "gpu_efficiency", "cpu_efficiency", "ram_efficiency"),
    *("idle_gpu_hours", "spare_ram_gib_hours", "failed_gpu_hours", "failed_cpu_hours"),
)


class Measure(NamedTuple):
    label: str
    figure: str
    amount: str | None  # By which its jobs are picked and ranked.


MEASURES = {
    "gpu": Measure("GPU-hours", "gpu_hours", "gpu"),
    "cpu": Measure("CPU-hours", "cpu_hours", "cpu"),
    "ram": Measure("RAM GiB-hours", "ram_gib_hours", "ram"),
    "jobs": Measure("Jobs", "jobs", None),
    "failed": Measure("Failed runs", "failed", "failed"),
    "wait": Measure("Queue wait", "mean_wait_seconds", "waited"),
    "idle-gpu": Measure("Idle GPU-hours", "idle_gpu_hours", "idle_gpu"),
    "spare-ram": Measure("Unused GiB-hours", "spare_ram_gib_hours", "spare_ram"),
    "failed-gpu": Measure("Failed GPU-hours", "failed_gpu_hours", "failed_gpu"),
    "failed-cpu": Measure("Failed CPU-hours", "failed_cpu_hours", "failed_cpu"),
}
CHARTED = ("gpu", "cpu", "ram", "jobs")


class Figures(Amounts):
    @staticmethod
    def of(cells: Iterable[Cell], amounts: Sequence[str] = AMOUNTS) -> Figures:
        columns = islice(zip(*cells, strict=True), 1, None)
        # A report has hundreds, and copying is several times quicker than validating.
        return NOTHING.model_copy(update=dict(zip(amounts, map(sum, columns), strict=False)))

    def __bool__(self) -> bool:
        return bool(self.jobs or self.runs or self.seconds)

    def published(self) -> dict[str, float | None]:
        return {name: getattr(self, name) for name in PUBLISHED}

    @property
    def gpu_hours(self) -> float | None:
        return None if self.cpu_hours is None and not self.gpu else self.gpu / PER_HOUR

    @property
    def cpu_hours(self) -> float | None:
        # Every run holds some CPU and some memory, so none at all means that nobody said.
        return None if self.seconds and not self.cpu else self.cpu / PER_HOUR

    @property
    def ram_gib_hours(self) -> float | None:
        return None if self.seconds and not self.ram else self.ram / PER_GIB_HOUR

    @property
    def failure_rate(self) -> float | None:
        return _ratio(self.failed, self.ended)

    @property
    def mean_wait_seconds(self) -> float | None:
        return _ratio(self.waited, self.runs)

    @property
    def gpu_efficiency(self) -> float | None:
        return _ratio(self.gpu_used, self.gpu_measured)

    @property
    def cpu_efficiency(self) -> float | None:
        return _ratio(self.cpu_used, self.cpu_measured)

    @property
    def ram_efficiency(self) -> float | None:
        return _ratio(self.ram_used, self.ram_measured)

    @property
    def idle_gpu_hours(self) -> float | None:
        return None if self.gpu_hours != 0 and not self.gpu_measured else self.idle_gpu / PER_HOUR

    @property
    def spare_ram_gib_hours(self) -> float | None:
        return None if self.seconds and not self.ram_measured else self.spare_ram / PER_GIB_HOUR

    @property
    def failed_gpu_hours(self) -> float | None:
        return None if self.gpu_hours is None else self.failed_gpu / PER_HOUR

    @property
    def failed_cpu_hours(self) -> float | None:
        return None if self.cpu_hours is None else self.failed_cpu / PER_HOUR


NOTHING = Figures()


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None
