"""Starting a job after others.

Schedulers forget a job soon after its end. Slurm then takes a dependency on it for met, however it
ended, and LSF refuses the submission. So only parents that have not ended are left to them.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from app.errors import Conflict
from app.schedulers.reports import State, check_id

Outcome = Literal["success", "end", "failure"]


@dataclass(frozen=True)
class Dependency:
    """An array succeeds if all its tasks do. Any other end is a failure, a cancel included."""

    scheduler_id: str
    on: Outcome
    state: State  # As last heard. SUBMITTING stands for a parent that went in a moment ago.
    is_array: bool = False

    def __post_init__(self) -> None:
        check_id(self.scheduler_id)


def still_open(dependencies: Iterable[Dependency]) -> list[Dependency]:
    """Those that the scheduler must watch. One that can no longer be met is a `Conflict`."""
    watched = []
    for parent in dependencies:
        job = f"Job {parent.scheduler_id}"
        outcome = "success" if parent.state is State.COMPLETED else "failure"
        if parent.state is State.UNKNOWN:
            raise Conflict(f"{job} is in an unknown state, so no job can wait for it.")
        if not parent.state.final:
            watched.append(parent)
        elif parent.on not in ("end", outcome):
            raise Conflict(f"{job} has ended in {outcome}, so this one would never start.")
    return watched
