from datetime import datetime
from typing import Any

from sqlalchemy import JSON, Index, UniqueConstraint
from sqlmodel import Field

from app.db import Row, now
from app.schedulers.reports import State

NO_TASK = -1  # The task number of a job that is not an array. NULL would escape uniqueness.


class Job(Row, table=True):
    """One submission."""

    __table_args__ = (
        UniqueConstraint("owner_id", "idempotency_key"),
        Index(None, "owner_id", "id"),
        Index(None, "tracked", "owner_id", "cluster_id"),
        {"sqlite_autoincrement": True},
    )

    owner_id: int = Field(foreign_key="person.id")
    cluster_id: int = Field(foreign_key="cluster.id")
    unix_user: str
    created_at: datetime = Field(default_factory=now)
    marker: str  # Names the job's folder, and finds the job if sbatch's answer is lost.
    idempotency_key: str | None = None

    name: str
    stdout: str
    stderr: str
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
    waiting_tasks: str | None = None
    tasks: dict[str, int] = Field(default_factory=dict, sa_type=JSON)

    cancel_requested: bool = False
    missing_since: datetime | None = None
    tracked: bool = True

    @property
    def can_cancel(self) -> bool:
        return bool(self.scheduler_id) and not self.state.final

    @property
    def is_over(self) -> bool:
        """Nothing more is expected of it, even if nobody knows how it ended."""
        return self.state.final or not self.tracked

    def set_state(self, state: State, reason: str | None = None) -> None:
        """For a job that has no runs to go by."""
        self.state, self.reason = state, reason
        self.tasks = {state: sum(self.tasks.values())}


class Source(Row, table=True):
    """What was submitted. Kept apart from the job, so that lists and tracking stay light."""

    job_id: int = Field(foreign_key="job.id", unique=True, ondelete="CASCADE")
    script: str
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


class Run(Row, table=True):
    """One attempt of one task."""

    __table_args__ = (UniqueConstraint("job_id", "task", "submitted_at"),)

    job_id: int = Field(foreign_key="job.id")
    task: int = NO_TASK
    submitted_at: datetime  # A requeue resets it, so it orders a task's attempts.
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
    cpus: int | None = None
    memory: int | None = None
    gpus: int | None = None
    gpu_model: str | None = None
