"""Jobs as the API shows them."""

from datetime import datetime
from typing import Self

from pydantic import BaseModel

from app.jobs.diagnosis import Diagnosis
from app.jobs.efficiency import Efficiency
from app.jobs.models import Job
from app.schedulers.reports import State
from app.spec.findings import Finding


class JobOut(BaseModel):
    id: int
    cluster: str
    scheduler_id: str | None
    name: str
    from_shell: bool
    state: State
    scheduler_state: str | None
    reason: str | None
    exit_code: int | None
    tasks: dict[State, int]
    created_at: datetime
    expected_start: datetime | None
    started_at: datetime | None
    ended_at: datetime | None
    diagnosis: Diagnosis | None
    idle_gpus: int
    project: str | None
    note: str
    template_id: int | None
    template_name: str | None
    template_version: int | None
    pipeline_id: int | None

    @classmethod
    def of(cls, job: Job, cluster: str, **more: object) -> Self:
        return cls.model_validate({**job.model_dump(), "cluster": cluster, **more})


class JobDetail(JobOut):
    explanation: str | None  # Why it waits.
    repair: str | None  # What running it again with `repair` would change.
    script: str
    spec: dict[str, object] | None
    commit: str | None
    had_changes: bool | None
    code_copy: str | None
    results: str | None
    results_saved: dict[str, int]


class Submitted(JobOut):
    findings: list[Finding]


class TaskOut(BaseModel):
    task: int
    parameters: dict[str, str]
    state: State
    seconds: float | None
    exit_code: int | None
    metric: str | None
    cause: str | None


class RunOut(BaseModel):
    """Sizes are in MiB, and times in seconds."""

    state: State
    scheduler_state: str
    exit_code: int | None
    submitted_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    time_limit: int | None
    nodes: str | None
    cpus: int | None
    memory: int | None
    gpus: int | None
    gpu_model: str | None
    cpu_seconds: float | None
    peak_memory: int | None
    peak_is_estimate: bool
    gpu_memory: int | None
    efficiency: Efficiency
    diagnosis: Diagnosis | None
