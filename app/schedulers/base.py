"""The contract that every scheduler keeps."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from app.errors import Invalid
from app.remote.commands import Command, Result
from app.schedulers.dependencies import Dependency, still_open
from app.schedulers.reports import (
    Accepted,
    Estimate,
    Refused,
    Report,
    State,
    Trail,
    Usage,
    check_id,
)
from app.spec.body import write_body
from app.spec.body.dialect import Dialect
from app.spec.findings import Finding, warning
from app.spec.job import JobSpec
from app.spec.resources import Resources
from app.spec.site import Target
from app.spec.values import Text, Value


@dataclass(frozen=True)
class Query[T]:
    """A command, and the way to read its output when it succeeds."""

    command: Command
    read: Callable[[str], T]


class Batch(Value):
    """A script, and how it is handed to the scheduler."""

    script: str
    folder: str = "~"
    arguments: list[Text] = []
    options: list[str] = []  # Directives for the command line, where they override the script's.
    env: dict[str, str] = {}
    parents: list[str] = []  # Jobs that the scheduler must still know, if it is to take this one.


@dataclass(frozen=True)
class Imported:
    spec: JobSpec
    findings: Sequence[Finding]  # About the script.
    notes: Sequence[Finding]  # About how the spec differs from it.
    lines: Mapping[str, int] = field(default_factory=dict)  # Where each field came from.


@dataclass(frozen=True)
class CommandLine:
    """A submit command as someone typed it: a script's name, or else the command to run."""

    directives: list[str]
    command: str = ""
    path: str | None = None
    arguments: Sequence[str] = ()
    findings: Sequence[Finding] = ()


@dataclass(frozen=True)
class Plan:
    """What the portal must know of a script in order to submit and follow it."""

    name: str
    stdout: str  # Absolute, and with the scheduler's placeholders still in it.
    stderr: str
    array: str | None = None
    findings: Sequence[Finding] = field(default_factory=list)
    demands: Sequence[str] = ()  # The options on which a trial's verdict depends.


@dataclass(frozen=True)
class LogOwner:
    """The values that a log path's placeholders may stand for."""

    user: str
    name: str
    scheduler_id: str | None = None
    task: int | None = None
    own_id: str | None = None
    nodes: str | None = None


@dataclass(frozen=True)
class Selection:
    """A whole job, or some of an array's tasks."""

    scheduler_id: str
    tasks: str | None = None

    def __post_init__(self) -> None:
        check_id(self.scheduler_id)
        if self.tasks == "":
            raise ValueError(f"{self} names no task")


@dataclass(frozen=True)
class Entrance:
    """The way into a running job, on the node where its script runs."""

    prefix: Sequence[str]  # For a command.
    sign: str  # NAME=value, which the job's own processes have in their environment.


@dataclass(frozen=True)
class Vocabulary:
    """The words by which members know a scheduler, and by which its scripts are recognised."""

    directive: str
    submit_command: str
    example_option: str
    hold_option: str
    task_variable: str
    log_options: tuple[str, str]  # What stands before the paths of output and errors.
    task_in_log: str  # Placeholders that tell apart the logs of an array's tasks.
    first_task: int
    own_words: str  # A pattern for the variables and programs that only its jobs have.


class Scheduler(ABC):
    title: str
    vocabulary: Vocabulary | None = None  # None where there is no queue.
    partition_word = "Partition"
    no_entrance: str | None = None  # Why running jobs cannot be entered, if they cannot.

    @property
    def first_task(self) -> int:
        return self.vocabulary.first_task if self.vocabulary else 0

    def write_script(self, spec: JobSpec, target: Target) -> str:
        # No login shell: there `exit` runs ~/.bash_logout, whose failure replaces the exit code.
        header = "\n".join(["#!/bin/bash", *self.directives(spec, target)])
        return f"{header}\n\n{write_body(spec, target, self.dialect(spec))}"

    @abstractmethod
    def check(self, spec: JobSpec, target: Target) -> list[Finding]:
        """What this scheduler cannot do for the spec."""

    @abstractmethod
    def directives(self, spec: JobSpec, target: Target) -> list[str]: ...

    @abstractmethod
    def dialect(self, spec: JobSpec) -> Dialect: ...

    @abstractmethod
    def overrides(self, asked: Resources, script: str, target: Target) -> list[str]:
        """Options that put `asked` above the script's own directives."""

    @abstractmethod
    def plan(self, batch: Batch, target: Target) -> Plan:
        """Read a script's directives, whoever wrote it."""

    @abstractmethod
    def import_script(self, script: str, target: Target, overrides: Sequence[str] = ()) -> Imported:
        """The spec that does what the script does, with `overrides` as further directives."""

    def read_command_line(self, text: str) -> CommandLine | None:
        """None if the text is not a call of this scheduler's submit command."""
        return None

    def survey(self, target: Target, *, thorough: bool) -> list[Query[dict[str, Any]]]:
        """Each gives some fields of the inventory. Only a thorough survey asks what is stable."""
        return []

    def trial(self, batch: Batch, target: Target) -> Command | None:
        """Ask whether the script would be accepted. The script goes to standard input."""
        return None

    def read_trial(self, result: Result) -> Estimate | Refused | None:
        return None

    @abstractmethod
    def log_path(self, pattern: str, owner: LogOwner) -> str | None:
        """Fill in a log path, or return None if it needs a value that is not known yet."""

    def is_shared_by_tasks(self, log: str) -> bool:
        owners = (LogOwner("user", "name", "1", task, str(task), "node") for task in (1, 2))
        first, second = (self.log_path(log, owner) for owner in owners)
        return first == second and not log.startswith("/dev/")

    def after(self, batch: Batch, dependencies: Sequence[Dependency]) -> Batch:
        """The batch, set to start once all are met, and to be cancelled once one cannot be."""
        if not (watched := still_open(dependencies)):
            return batch
        options = [*batch.options, *self.dependency_options(batch, watched)]
        parents = [one.scheduler_id for one in watched if one.state is not State.SUBMITTING]
        return batch.model_copy(update={"options": options, "parents": batch.parents + parents})

    def on_hold(self, batch: Batch) -> Batch:
        """The batch, set to wait until it is released."""
        assert self.vocabulary, "only a queue can hold a job"
        return batch.model_copy(update={"options": [*batch.options, self.vocabulary.hold_option]})

    @abstractmethod
    def dependency_options(self, batch: Batch, dependencies: Sequence[Dependency]) -> list[str]:
        """Options that wait for these, and for whatever the batch itself waits for."""

    @abstractmethod
    def submit(self, batch: Batch, path: str, marker: str, target: Target) -> Command:
        """Submit the script, which lies at `path`, so that reports carry `marker`."""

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
    def between(
        self, target: Target, since: datetime, until: datetime | None = None
    ) -> Query[list[Report]]:
        """The member's runs that waited or ran then, with their markers where these were kept."""

    def charged_to(
        self, accounts: Sequence[str], since: datetime, until: datetime, ids: Sequence[str] = ()
    ) -> Query[list[Report]] | None:
        """Everyone's runs in these accounts then, or only `ids`, as far as the member may see."""
        return None

    def keeps_no_history(self, complaint: str) -> bool:
        """Whether a failed question about the past will always fail on this cluster."""
        return False

    def usage(self, target: Target, own_ids: Sequence[str]) -> Query[dict[str, Usage]] | None:
        """What running jobs have used so far, by their own ids or as ID_TASK."""
        return None

    def explain(self, reason: str) -> str:
        """A report's reason, for waiting or for ending, as a sentence."""
        return reason

    def never_starts(self, reason: str) -> bool:
        """Whether a job that waits for this reason will wait for ever."""
        return False

    def retrace(self, trail: Trail) -> CommandLine:
        """How to submit a job from a shell again, as far as its trail tells.

        A finding says that options may be missing.
        """
        return CommandLine([], findings=[warning("The job's command line is not known.", None)])

    def script(self, target: Target, scheduler_id: str) -> Command | None:
        """Prints the script of a job that is still in the queue."""
        return None

    @abstractmethod
    def cancel(self, target: Target, jobs: Sequence[Selection], *, gently: bool) -> list[Command]:
        """Cancelling `gently` lets a composed script save its results and then end itself."""

    def hold(self, target: Target, jobs: Sequence[Selection], *, release: bool) -> list[Command]:
        raise Invalid("Jobs never wait here, so none can be held.")

    def first_node(self, nodes: str | None) -> str | None:
        """Among a report's nodes, the one where the script runs."""
        return nodes and nodes.partition(",")[0]

    def entrance(self, own_id: str, nodes: str | None, *, terminal: bool) -> Entrance:
        raise Invalid(self.no_entrance or f"Jobs of {self.title} cannot be entered.")


def log_stem(spec: JobSpec, target: Target) -> str:
    """Where a composed job's logs go, up to the job's id. `%` is doubled."""
    name = re.sub(r"[^A-Za-z0-9_.-]+", "-", spec.title).strip("-.")[:60] or "job"
    return target.folder("logs", name).replace("%", "%%")


def fill_placeholders(pattern: str, values: Mapping[str, str | None]) -> str | None:
    """Put values in the place of such as `%j`, or return None if one is not known yet."""
    known = {"%%": "%", **values}
    parts = [known.get(part, part) for part in re.split(r"(%.)", pattern)]
    return None if None in parts else "".join(map(str, parts))
