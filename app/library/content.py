"""What a job's template holds: a spec or a verbatim script, and its parameters."""

import re
from collections.abc import Callable, Iterator
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from app.errors import Invalid
from app.jobs import mending
from app.library.documents import Document
from app.library.models import JOB
from app.library.parameters import Parameter
from app.spec.job import JobSpec
from app.spec.resources import Resources
from app.spec.values import Line, Text

MOST_PARAMETERS = 50
SHELL_SCRIPT = re.compile(r"#!.*\b(ba|da|z)?sh\b")


def _mended(script: str) -> str:
    try:
        return mending.mend(script)[0]
    except Invalid as error:
        raise ValueError(error.message) from None


class Content(Document):
    kind: ClassVar[str] = JOB

    spec: JobSpec | None = None
    script: Annotated[str, AfterValidator(_mended)] | None = None

    # For a script.
    folder: Line | None = None
    arguments: list[Text] = Field(default=[], max_length=200)
    overrides: Resources | None = None

    parameters: list[Parameter] = Field(default=[], max_length=MOST_PARAMETERS)

    @field_validator("parameters")
    @classmethod
    def _reach_the_job(cls, parameters: list[Parameter], given: ValidationInfo) -> list[Parameter]:
        spec, script = given.data.get("spec"), given.data.get("script")
        if parameters and script and not SHELL_SCRIPT.match(script):
            raise ValueError("Parameters are shell variables, so they need a shell script.")
        taken = dict.fromkeys(spec.secrets, "a secret") if spec else {}
        if spec and spec.sweep:
            taken |= {swept.name: "in the job's own sweep" for swept in spec.sweep.parameters()}
        for parameter in parameters:
            if parameter.name in taken:
                raise ValueError(f"{parameter.name} is already {taken[parameter.name]}.")
            taken[parameter.name] = "a parameter"
        return parameters

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.spec is None) == (self.script is None):
            raise ValueError("Give either `spec` or `script`.")
        if self.spec and (self.folder or self.arguments or self.overrides):
            raise ValueError("`folder`, `arguments` and `overrides` are for scripts.")
        return self

    def with_jobs(self, change: Callable[[Content], Content]) -> Content:
        return change(self)

    @property
    def shell(self) -> str:
        return self.spec.command if self.spec else self.script or ""

    def stored(self) -> dict[str, Any]:
        return super().stored() | ({"spec": self.spec.stored()} if self.spec else {})

    def texts(self) -> Iterator[tuple[str, str]]:
        """Values come with their variables' names, which tell a token from other text."""
        names = {f"parameters.{n}.default": one.name for n, one in enumerate(self.parameters)}
        names |= {f"spec.env.{name}": name for name in (self.spec.env if self.spec else ())}
        for field, text in super().texts():
            yield field, f"{names[field]}={text}" if field in names else text
