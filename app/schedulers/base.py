"""The contract that every scheduler keeps."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Generic, TypeVar

from app.remote.commands import Command, Result
from app.schedulers.reports import Accepted, Refused, Report
from app.spec.body import write_body
from app.spec.findings import Finding
from app.spec.job import JobSpec
from app.spec.site import Target

T = TypeVar("T")


@dataclass(frozen=True)
class Query(Generic[T]):
    """A command, and the way to read its output when it succeeds."""

    command: Command
    read: Callable[[str], T]


@dataclass(frozen=True)
class Plan:
    """What the portal must know of a script in order to submit and follow it."""

    name: str
    stdout: str  # Absolute, and with the scheduler's placeholders still in it.
    stderr: str
    array: str | None = None
    findings: Sequence[Finding] = field(default_factory=list)


@dataclass(frozen=True)
class LogOwner:
    """The values that a log path's placeholders may stand for."""

    user: str
    name: str
    scheduler_id: str | None = None
    task: int | None = None
    own_id: str | None = None
    nodes: str | None = None


class Scheduler(ABC):
    title: str

    def write_script(self, spec: JobSpec, target: Target) -> str:
        # No login shell: there `exit` runs ~/.bash_logout, whose failure replaces the exit code.
        header = "\n".join(["#!/bin/bash", *self.directives(spec, target)])
        return f"{header}\n\n{write_body(spec, target.profile, self.run_id(spec))}"

    @abstractmethod
    def check(self, spec: JobSpec, target: Target) -> list[Finding]:
        """What this scheduler cannot do for the spec."""

    @abstractmethod
    def directives(self, spec: JobSpec, target: Target) -> list[str]: ...

    @abstractmethod
    def run_id(self, spec: JobSpec) -> str:
        """Shell text that gives ID in a running job, and ID_TASK in an array."""

    @abstractmethod
    def plan(self, script: str, target: Target) -> Plan:
        """Read a script's directives, whoever wrote it."""

    @abstractmethod
    def log_path(self, pattern: str, owner: LogOwner) -> str | None:
        """Fill in a log path, or return None if it needs a value that is not known yet."""

    @abstractmethod
    def submit(self, script: str, path: str, marker: str, target: Target) -> Command:
        """Submit `script`, which lies at `path`, so that reports carry `marker`."""

    @abstractmethod
    def read_submission(self, result: Result) -> Accepted | Refused | None:
        """None means that the job may or may not exist."""

    @abstractmethod
    def queue(self, target: Target) -> Query[list[Report]]:
        """All of the member's jobs that wait, run, or ended a moment ago."""

    @abstractmethod
    def history(self, target: Target, ids: Sequence[str]) -> Query[list[Report]]:
        """Every attempt of these jobs, however long ago they ended."""

    @abstractmethod
    def recent(self, target: Target, since: datetime) -> Query[list[Report]]:
        """The member's jobs since then, with their markers where these were kept."""

    @abstractmethod
    def cancel(self, target: Target, scheduler_id: str) -> Command: ...


def log_stem(spec: JobSpec, target: Target) -> str:
    """Where a composed job's logs go, up to the job's id. `%` is doubled."""
    name = re.sub(r"[^A-Za-z0-9_.-]+", "-", spec.title).strip("-.")[:60] or "job"
    return target.folder("logs", name).replace("%", "%%")
