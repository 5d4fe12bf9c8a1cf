"""The one description of a job, whatever the scheduler."""

import posixpath
import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, StringConstraints

from app.spec import naming
from app.spec.arrays import Array
from app.spec.resources import Resources
from app.spec.sweeps import Sweep
from app.spec.values import Duration, Line, Shell, Text, Value, VariableName, Word, matching

TAR_ENDINGS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar.zst")
LONGEST_PROJECT = 64

Launcher = Literal["plain", "srun", "torchrun", "matlab"]
Project = Annotated[Line, StringConstraints(max_length=LONGEST_PROJECT)]
BindPath = Annotated[Line, matching(r"[^:,]+", "Apptainer cannot bind a path with : or , in it.")]


def _within_scratch(folder: str) -> str:
    folder = re.sub(r"^\$\{?(SLURM_)?TMPDIR}?(/|$)", "", folder).rstrip("/")
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)*", folder, re.ASCII):
        raise ValueError("Name a folder inside $TMPDIR, such as out.")
    return folder


class Bind(Value):
    source: BindPath
    target: BindPath | None = None
    read_only: bool = False


class Container(Value):
    image: Line
    runtime: Literal["apptainer", "singularity"] | None = None
    binds: list[Bind] = Field(default=[], max_length=100)

    @property
    def is_remote(self) -> bool:
        return "://" in self.image

    @property
    def is_tarred(self) -> bool:
        return self.image.lower().endswith(TAR_ENDINGS) and not self.is_remote


class Conda(Value):
    env: Line
    root: Line | None = None


class Input(Value):
    path: Line
    unpack: bool = False


class Results(Value):
    folder: Annotated[Line, AfterValidator(_within_scratch)] = "out"
    to: Line = "results"


class TimeWarning(Value):
    before: Duration = 300
    requeues: int = Field(default=0, ge=0, le=100)


class JobSpec(Resources):
    version: Literal[1] = 1
    name: Annotated[Line, StringConstraints(max_length=200)] | None = None
    project: Project | None = None  # A label for usage reports. The script does not hold it.
    command: Annotated[Shell, matching(r"(?s).+", "Enter the command to run.")]
    workdir: Line | None = None
    snapshot: bool = False
    launcher: Launcher = "plain"

    modules: list[Word] = Field(default=[], max_length=100)
    conda: Conda | None = None
    venv: Line | None = None
    env: dict[VariableName, Text] = Field(default={}, max_length=500)
    secrets: list[VariableName] = Field(default=[], max_length=50)
    container: Container | None = None

    inputs: list[Input] = Field(default=[], max_length=100)
    results: Results | None = None
    sweep: Sweep | None = None
    warning: TimeWarning | None = None
    debug: bool = False

    @property
    def title(self) -> str:
        return self.name or naming.after_command(self.command)

    @property
    def task_range(self) -> str | None:
        return self.tasks_from(0)

    def tasks_from(self, first: int) -> str | None:
        """The array's tasks. A sweep's points count from `first`, and `array` picks among them."""
        if self.array or not self.sweep:
            return self.array
        return str(Array(tuple(range(first, first + self.sweep.size))))

    @property
    def runs_as_tasks(self) -> bool:
        """Whether the scheduler's launcher starts the command, and not the script itself."""
        return self.launcher == "srun" or (self.launcher == "torchrun" and (self.nodes or 1) > 1)

    @property
    def uses_scratch(self) -> bool:
        tarred = self.container and self.container.is_tarred
        is_named = "TMPDIR" in self.command
        return bool(self.scratch or self.inputs or self.results or tarred or is_named)

    @property
    def warning_time(self) -> int | None:
        """Seconds before the limit. Results need one too: at the limit it is too late to copy."""
        if self.warning:
            return self.warning.before
        return min(max((self.time or 3600) // 10, 30), 900) if self.results else None

    def from_workdir(self, path: str) -> str:
        """The path as seen from the home folder."""
        return path if path.startswith(("~", "$")) else posixpath.join(self.workdir or "~", path)

    def stored(self) -> dict[str, object]:
        return {"version": self.version, **self.model_dump(mode="json", exclude_defaults=True)}
