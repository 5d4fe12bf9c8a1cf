"""What a run used of what it was given."""

import math

from pydantic import BaseModel

from app.jobs.models import Run
from app.schedulers.reports import State
from app.spec.resources import Resources

# Schedulers sample about twice a minute, so a shorter run's figures say little.
SHORTEST_TELLING = 60


class Efficiency(BaseModel):
    """Shares from 0 to 1. None means that it was not measured."""

    time: float | None
    cpu: float | None
    memory: float | None
    gpu: float | None
    busy_cpus: float | None  # How many were at work, on average.

    @classmethod
    def of(cls, run: Run) -> Efficiency:
        start, measured = run.started_at, run.measured_at
        seconds = (measured - start).total_seconds() if start and measured else None
        busy_cpus = _share(run.cpu_seconds, seconds)
        # Times are whole seconds, and a peak of several tasks is an upper bound: both overshoot.
        cpu, memory = _share(busy_cpus, run.cpus), _share(run.peak_memory, run.memory)
        return cls(
            time=_share(run.seconds, run.time_limit),
            cpu=cpu and min(cpu, 1),
            memory=memory and min(memory, 1),
            gpu=run.gpu_use,
            busy_cpus=busy_cpus and min(busy_cpus, run.cpus or busy_cpus),
        )


def as_asked(memory: int | None, run: Run, asked: Resources) -> int:
    """An amount for the whole run as a request would put it: by its CPUs, or else by its nodes."""
    if asked.memory_per == "cpu" and run.cpus:
        return math.ceil((memory or 0) * asked.cpus_on_a_node / run.cpus)
    return math.ceil((memory or 0) / (run.node_count or 1))


def is_telling(run: Run) -> bool:
    """Whether its figures show what the job needs."""
    return run.state is State.COMPLETED and (run.seconds or 0) >= SHORTEST_TELLING


def has_telling_peak(run: Run) -> bool:
    return is_telling(run) and not run.is_partly_measured


def _share(part: float | None, whole: float | None) -> float | None:
    return part / whole if part is not None and whole else None
