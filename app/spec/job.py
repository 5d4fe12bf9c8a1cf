"""The one description of a job, whatever the scheduler."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from app.spec.values import (
    Count,
    Duration,
    Line,
    Shell,
    Size,
    TaskRange,
    Text,
    Value,
    VariableName,
    Word,
    matching,
)

TAR_ENDINGS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar.zst")


class Gpus(Value):
    count: Count = 1
    model: Word | None = None
    min_memory: Size | None = None


class Container(Value):
    image: Line

    @property
    def is_tarred(self) -> bool:
        return self.image.lower().endswith(TAR_ENDINGS)


class JobSpec(Value):
    version: Literal[1] = 1
    name: Annotated[Line, StringConstraints(max_length=200)] | None = None
    command: Annotated[Shell, matching(r"(?s).+", "Enter the command to run.")]
    workdir: Line | None = None

    time: Duration | None = None
    cpus: Count | None = None
    memory: Size | None = None
    scratch: Size | None = None
    gpus: Gpus | None = None
    array: TaskRange | None = None

    modules: list[Word] = Field(default=[], max_length=100)
    env: dict[VariableName, Text] = Field(default={}, max_length=500)
    container: Container | None = None

    @property
    def title(self) -> str:
        """The name, or else one taken from the command: "train" for `python train.py`."""
        if self.name:
            return self.name
        lines = (line for line in self.command.splitlines() if not line.lstrip().startswith("#"))
        words = " ".join(lines).split()
        script = next((w for w in words if w.endswith((".py", ".sh", ".R", ".jl", ".m"))), None)
        chosen = script.rpartition(".")[0] if script else next(iter(words), "")
        return "".join(filter(str.isprintable, chosen.rpartition("/")[2]))[:40] or "job"

    def stored(self) -> dict[str, object]:
        return {"version": self.version, **self.model_dump(mode="json", exclude_defaults=True)}
