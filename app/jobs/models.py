from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import JSON, Column, ColumnElement, Index, UniqueConstraint
from sqlmodel import Field, col

from app.clusters.models import Connection
from app.db import Row, now
from app.schedulers.reports import FAILED_STATES, State

RECENT = timedelta(days=7)  # For how long a failure needs attention.
_ROUNDING = timedelta(seconds=1)
NO_TASK = -1  # The task number of a job that is not an array. NULL would escape uniqueness.


def _json_or_null() -> Any:
    return Field(default=None, sa_column=Column(JSON(none_as_null=True)))


class Job(Row, table=True):
    """One submission."""

    __table_args__ = (
        UniqueConstraint("owner_id", "idempotency_key"),
        Index(None, "owner_id", "created_at"),
        Index(None, "owner_id", "state", "created_at"),
        Index(None, "owner_id", "ended_at"),
        Index(None, "owner_id", "name", "created_at"),
        Index(None, "owner_id", "cluster_id", "scheduler_id"),
        Index(None, "to_examine", "owner_id", "cluster_id"),
        Index(None, "tracked", "owner_id", "cluster_id"),
        {"sqlite_autoincrement": True},
    )

    owner_id: int = Field(foreign_key="person.id")
    cluster_id: int = Field(foreign_key="cluster.id")
    unix_user: str
    created_at: datetime = Field(default_factory=now)
    from_shell: bool = False  # Not submitted through this portal, but found at the scheduler.
    trail: dict[str, Any] | None = _json_or_null()  # What that says of how it was submitted.
    marker: str = ""  # Names the job's folder, and finds the job if sbatch's answer is lost.
    idempotency_key: str | None = None
    is_verbatim: bool = False  # Its script is the member's own, and leaves no marks.
    may_resend: bool = True  # If its submission turns out never to have arrived.
    session_kind: str | None = None  # Set if it exists to be worked in: "shell" or "jupyter".

    name: str
    stdout: str | None  # Not always known of a job from a shell.
    stderr: str | None
    array: str | None = None
    results: str | None = None  # The folder that holds a folder of results for each task.

    # Scheduler ids wrap, so the id counts only together with the first submit time.
    scheduler_id: str | None = None
    submitted_at: datetime | None = None
    notice: str | None = None

    # Summed up from the runs.
    state: State = State.SUBMITTING
    scheduler_state: str | None = None
    reason: str | None = None
    exit_code: int | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    expected_start: datetime | None = None
    tasks: dict[str, int] = Field(default_factory=dict, sa_type=JSON)

    diagnosis: dict[str, Any] | None = _json_or_null()  # Of its first task that went wrong.
    idle_gpus: int = 0

    project: str | None = None  # A label of the member's choosing.
    template_name: str | None = None  # As it was called at the submission.
    template_id: int | None = Field(default=None, index=True)  # It may have been deleted since.
    template_version: int | None = None
    pipeline_id: int | None = Field(default=None, index=True)
    pipeline_step: int | None = None  # Its place among that pipeline's nodes.
    note: str = ""
    metric_pattern: str | None = None
    dismissed: bool = False  # From the list of what needs attention.

    cancel_requested: bool = False
    cancelled_tasks: str | None = None  # As the member asked.
    dropped_tasks: str | None = None  # Cancelled while they waited, and so without runs.
    to_examine: bool = False  # Some of its files on the cluster have yet to be read.
    missing_since: datetime | None = None
    tracked: bool = True

    @classmethod
    def under(cls, connection: Connection) -> list[ColumnElement[bool]]:
        """Conditions for the jobs of that account."""
        return [
            col(cls.owner_id) == connection.person_id,
            col(cls.cluster_id) == connection.cluster_id,
            col(cls.unix_user) == connection.unix_user,
        ]

    @property
    def can_cancel(self) -> bool:
        return bool(self.scheduler_id) and not self.is_over

    @property
    def failed_tasks(self) -> int:
        return sum(self.tasks.get(state, 0) for state in FAILED_STATES)

    @property
    def is_over(self) -> bool:
        """Nothing more is expected of it, even if nobody knows how it ended."""
        return self.state.final or not self.tracked

    def ended_before(self, moment: datetime) -> bool:
        """For a job from a shell, as the portal was there for its own. Schedulers round times."""
        return self.from_shell and bool(self.ended_at and self.ended_at + _ROUNDING < moment)

    def set_state(self, state: State, reason: str | None = None) -> None:
        """For a job that has no runs to go by."""
        self.state, self.reason = state, reason
        self.tasks = {state: sum(self.tasks.values())}


class Source(Row, table=True):
    """What was submitted. Kept apart from the job, so that lists and tracking stay light."""

    job_id: int = Field(foreign_key="job.id", unique=True, ondelete="CASCADE")
    script: str  # Empty for a job from a shell whose script cannot be had.
    script_is_later: bool = False  # Read from a file that has changed since the submission.
    spec: dict[str, Any] | None = Field(default=None, sa_type=JSON)
    # The rest of the `Batch`, and for a plain script the overrides as they were asked for.
    handover: dict[str, Any] = Field(sa_type=JSON)
    overrides: dict[str, Any] | None = Field(default=None, sa_type=JSON)
    # For a test run, the `spec` and `overrides` of the job that it was cut down from.
    full_job: dict[str, Any] | None = Field(default=None, sa_type=JSON)

    # The working directory at submission.
    commit: str | None = None
    had_changes: bool | None = None
    code_copy: str | None = None

    @classmethod
    def is_full_job(cls) -> ColumnElement[bool]:
        """The condition that leaves out test runs, which are cut short on purpose."""
        return col(cls.full_job) == JSON.NULL


class Run(Row, table=True):
    """One attempt of one task."""

    __table_args__ = (UniqueConstraint("job_id", "task", "submitted_at"),)

    job_id: int = Field(foreign_key="job.id")
    task: int = NO_TASK
    submitted_at: datetime  # A requeue resets it, so it orders a task's attempts.
    superseded: bool = False  # By a later attempt.
    own_id: str | None = None

    state: State
    scheduler_state: str
    reason: str | None = None
    exit_code: int | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    time_limit: int | None = None
    results: str | None = None  # "saved" at the end, only "copied" before it, or "empty".

    partition: str | None = None
    account: str | None = None
    nodes: str | None = None
    node_count: int | None = None
    cpus: int | None = None
    memory: int | None = None
    gpus: int | None = None
    gpu_model: str | None = None

    # What it has used. None means that it was not measured.
    cpu_seconds: float | None = None
    peak_memory: int | None = None
    peak_is_estimate: bool = False
    gpu_use: float | None = None  # The mean over its cards and its time, from 0 to 1.
    gpu_memory: int | None = None  # The peak on any one card.
    idle_gpus: int = 0
    measured_at: datetime | None = None
    accounted: bool = False  # Accounting has had its last word on it.

    examined: bool = False
    diagnosis: dict[str, Any] | None = _json_or_null()
    metric: str | None = None

    @property
    def is_over(self) -> bool:
        """An attempt that was requeued has an end, but no final state."""
        return self.state.final or self.ended_at is not None

    @property
    def is_partly_measured(self) -> bool:
        """Its figures are from while it ran, and accounting has given no later ones."""
        if not self.measured_at:
            return False
        return not self.ended_at or self.ended_at - self.measured_at > timedelta(minutes=1)

    def has_files_to_read(self, job: Job) -> bool:
        if self.is_over:
            return not self.examined
        return self.state is State.RUNNING and bool(self.gpus or job.metric_pattern)

    @property
    def seconds(self) -> float | None:
        """How long it ran, or has run so far."""
        end = self.ended_at or (now() if self.state is State.RUNNING else None)
        return (end - self.started_at).total_seconds() if end and self.started_at else None


class KeptLog(Row, table=True):
    """The end of a finished run's log."""

    __table_args__ = (UniqueConstraint("run_id", "stream"),)

    run_id: int = Field(foreign_key="run.id")
    stream: str
    size: int  # Of the whole file.
    compressed: bytes


class GpuTrace(Row, table=True):
    """What a run's GPUs did, as far as their file of samples has been read."""

    run_id: int = Field(foreign_key="run.id", unique=True)
    offset: int = 0
    series: str
