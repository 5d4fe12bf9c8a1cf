"""What a scheduler says of jobs, in words that all schedulers share."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import StrEnum

MARKER_PREFIX = "batchdeck:"  # In a job's comment or description, before its marker.


class State(StrEnum):
    SUBMITTING = "submitting"
    PENDING = "pending"
    HELD = "held"
    RUNNING = "running"
    SUSPENDED = "suspended"
    COMPLETED = "completed"
    FAILED = "failed"
    TIMEOUT = "timeout"
    OUT_OF_MEMORY = "out_of_memory"
    CANCELLED = "cancelled"
    UNKNOWN = "unknown"

    @property
    def final(self) -> bool:
        return self in FINAL_STATES


FAILED_STATES = frozenset({State.FAILED, State.TIMEOUT, State.OUT_OF_MEMORY})
FINAL_STATES = FAILED_STATES | {State.COMPLETED, State.CANCELLED}


def check_id(scheduler_id: str) -> None:
    # To some schedulers, a zero or no id at all means every job.
    if not re.fullmatch(r"[1-9][0-9]*", scheduler_id):
        raise ValueError(f"“{scheduler_id}” names no job")


@dataclass(frozen=True)
class Usage:
    cpu_seconds: float | None
    peak_memory: int | None  # Of all its tasks together.
    peak_is_estimate: bool = False  # An upper bound, worked out from the largest task.


@dataclass(frozen=True, kw_only=True)
class Trail:
    """What a scheduler remembers of how a job was submitted."""

    name: str | None = None
    folder: str | None = None
    line: str | None = None  # The submit command.
    command: str | None = None  # The script's path, and its arguments.
    is_batch: bool | None = None
    stdout: str | None = None
    stderr: str | None = None


@dataclass(frozen=True, kw_only=True)
class Report:
    """One attempt of one task, or an array's waiting tasks. None means that it did not say."""

    scheduler_id: str
    task: int | None = None
    task_range: str | None = None
    own_id: str | None = None  # Each task of an array has an id of its own.
    marker: str | None = None
    name: str = ""
    user: str | None = None  # Given only where the question was about several users.

    state: State
    scheduler_state: str
    reason: str | None = None
    exit_code: int | None = None

    submitted_at: datetime  # A requeue resets it, so it tells attempts apart.
    expected_start: datetime | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    time_limit: int | None = None

    partition: str | None = None
    account: str | None = None
    nodes: str | None = None
    node_count: int | None = None
    cpus: int | None = None
    memory: int | None = None
    gpus: int | None = None
    gpu_model: str | None = None

    usage: Usage | None = None  # Given only once it is the last word on an attempt that has ended.
    trail: Trail = Trail()


@dataclass(frozen=True)
class Accepted:
    scheduler_id: str
    notice: str | None = None


@dataclass(frozen=True)
class Refused:
    message: str
    field: str | None = None


@dataclass(frozen=True)
class Estimate:
    """The scheduler would accept the job."""

    start: datetime | None
    partition: str | None

    @property
    def is_later(self) -> bool:
        return bool(self.start and self.start > datetime.now(UTC) + timedelta(minutes=1))
