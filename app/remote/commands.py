"""A command for the worker to run, and what came of it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from app.remote.worker import ADVICE

_TOOLS = Path(__file__).with_name("tools.py").read_text()
_SCANNER = Path(__file__).with_name("scanner.py").read_text()

LONGEST_REPORT = 32 * 2**20  # For the few commands whose output grows with a member's jobs.
LONGEST_COMPLAINT = 4000


@dataclass(frozen=True)
class Command:
    """An argument list. No shell sees it, so nothing needs quoting."""

    argv: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)
    unset: str = ""  # A pattern for the names of login variables to leave out.
    folder: str = "~"
    timeout: float = 60
    limit: int = 2 * 2**20


@dataclass(frozen=True)
class Result:
    status: int
    stdout: str = ""
    stderr: str = ""
    cut: str | None = None  # "timeout" or "limit", if the worker stopped the command.

    @property
    def ok(self) -> bool:
        return self.status == 0 and not self.cut

    @property
    def complaint(self) -> str:
        if self.cut:
            return "No answer in time." if self.cut == "timeout" else "The answer was too long."
        said = self.stderr.strip() or self.stdout.strip() or f"Exit code {self.status}."
        said = said[-LONGEST_COMPLAINT:]
        for number, advice in ADVICE.items():
            if said.rstrip(".").endswith(os.strerror(number)):
                return said.rstrip(".") + advice
        return said


@dataclass(frozen=True)
class Parcel:
    """A script for a job's own folder, and what must be in place before it is submitted."""

    folder: str
    script: str
    folders: Mapping[str, int]  # To create, with their modes.
    files: Mapping[str, str] = field(repr=False)  # To write, for the member's eyes alone.
    requires: Sequence[str]


@dataclass(frozen=True)
class NotSent:
    """The receipt of a submission that certainly never reached the scheduler."""

    reason: str


def tool(*arguments: str, timeout: float = 60) -> Command:
    """A call of tools.py, which runs apart from the worker so that it can be stopped."""
    return Command(["python3", "-ISc", _TOOLS, *arguments], timeout=timeout)


def scanner(action: str) -> Command:
    return Command(["python3", "-ISc", _SCANNER, action])
