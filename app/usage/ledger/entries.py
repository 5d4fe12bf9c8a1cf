"""What each run adds to the figures, and what of it counts as waste."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from app.jobs.efficiency import SHORTEST_TELLING, Efficiency, has_telling_peak
from app.jobs.models import Run
from app.schedulers.reports import FAILED_STATES, State
from app.usage.ledger.models import AMOUNTS
from app.usage.spans import ALWAYS, stamp

WASTEFUL_BELOW = 0.5  # The share of its GPUs' time, or of its memory, that a run has used.

# The years 2000 to 2099. Totals are laid out for every day up to a start, however far off it is.
_CREDIBLE = range(946_684_800, 4_102_444_800)
_NOTHING = dict.fromkeys(AMOUNTS, 0)


def entries_of(
    runs: Sequence[Run], lost_at: datetime | None
) -> Iterator[tuple[Run, dict[str, int]]]:
    """For those of a job's runs that started. `lost_at` is when the scheduler lost track of it."""
    started = [(stamp(run.started_at), run) for run in runs if run.started_at]
    started = sorted((pair for pair in started if pair[0] in _CREDIBLE), key=lambda pair: pair[0])
    entries = []
    for position, (start, run) in enumerate(started):
        is_open = run.state in (State.RUNNING, State.SUSPENDED) and not run.ended_at
        job_start, until = started[0][0], max(start, _end_of(run, start, lost_at))
        entry = _NOTHING | _amounts(run)
        entry.update(jobs=position == 0, waited=max(start - stamp(run.submitted_at), 0))
        entry.update(job_start=job_start, start=start, until=until, reach=until - job_start)
        entries.append(entry | {"is_open": is_open and not run.superseded})
    for (_, run), entry in zip(started, entries, strict=True):
        yield run, entry | _held_in_all(entries if entry["jobs"] else ())


def _end_of(run: Run, start: int, lost_at: datetime | None) -> int:
    if run.ended_at:
        return stamp(run.ended_at)
    # The loss may be noticed weeks after the scheduler would have stopped it.
    if lost_at and not run.superseded:
        return min(stamp(lost_at), start + run.time_limit if run.time_limit else ALWAYS.end)
    return stamp(run.measured_at) if run.measured_at else start


def _held_in_all(entries: Sequence[dict[str, int]]) -> dict[str, int]:
    return {
        f"job_{name}": sum(entry[name] * (entry["until"] - entry["start"]) for entry in entries)
        for name in ("gpu", "cpu", "ram")
    }


def _amounts(run: Run) -> dict[str, int]:
    held = {"gpu": 1000 * (run.gpus or 0), "cpu": 1000 * (run.cpus or 0), "ram": run.memory or 0}
    amounts = {"runs": 1, "seconds": 1, "unsized": run.cpus is None, **held}

    efficiency = Efficiency.of(run)
    peak = efficiency.memory if (run.seconds or 0) >= SHORTEST_TELLING else None
    for name, use in {"gpu": efficiency.gpu, "cpu": efficiency.cpu, "ram": peak}.items():
        if use is not None:
            amounts |= {f"{name}_measured": held[name], f"{name}_used": round(held[name] * use)}

    if efficiency.gpu is not None and (efficiency.gpu < WASTEFUL_BELOW or run.idle_gpus):
        amounts["idle_gpu"] = held["gpu"] - amounts["gpu_used"]
    # A run that was cut short may not have reached its peak.
    if peak is not None and peak < WASTEFUL_BELOW and has_telling_peak(run):
        amounts["spare_ram"] = held["ram"] - amounts["ram_used"]

    if run.state in FAILED_STATES and not run.superseded:
        amounts.update(ended=1, failed=1, failed_gpu=held["gpu"], failed_cpu=held["cpu"])
    elif run.state is State.COMPLETED and not run.superseded:
        amounts["ended"] = 1
    return amounts
