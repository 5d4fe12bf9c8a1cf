"""A pipeline as it is written, saved and shared: named steps, their edges, and what repeats."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, StringConstraints, model_validator

from app.library.content import MOST_PARAMETERS, Content
from app.library.documents import Document, Name
from app.library.parameters import Answer, Parameter
from app.schedulers.dependencies import Outcome
from app.spec.job import JobSpec
from app.spec.values import Line, Value, VariableName
from app.web.forms import AnyId

MOST_JOBS = 1000

# The field of a step that lists its parents, for each outcome that it can wait for.
EDGE_FIELDS: dict[Outcome, str] = {
    "success": "after",
    "end": "after_end",
    "failure": "after_failure",
}

StepName = Annotated[Line, StringConstraints(max_length=100)]
StepNames = Annotated[list[StepName], Field(max_length=MOST_JOBS)]


class Pinned(Value):
    """One version of a template. A value such as `$ROUND` stands for the pipeline's variable."""

    id: AnyId
    version: AnyId
    values: dict[Line, Answer] = Field(default={}, max_length=MOST_PARAMETERS)


class Step(Value):
    name: StepName
    after: StepNames = []
    after_end: StepNames = []
    after_failure: StepNames = []
    array: Line | None = None  # In place of the job's own, and with formulas between braces.
    spec: JobSpec | None = None
    template: Pinned | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.spec is None) == (self.template is None):
            raise ValueError("Give either `spec` or `template`.")
        return self

    @property
    def edges(self) -> list[tuple[str, Outcome]]:
        every = ((name, on) for on, field in EDGE_FIELDS.items() for name in getattr(self, field))
        return list(dict.fromkeys(every))


class Repeat(Value):
    steps: Annotated[StepNames, Field(min_length=1)]
    times: Line  # A number, or a formula.
    variable: VariableName = "ROUND"
    side_by_side: bool = False  # Or else each round waits for the one before.


class Blueprint(Document):
    kind: ClassVar[str] = "pipeline"

    name: Name = "Pipeline"
    parameters: list[Parameter] = Field(default=[], max_length=MOST_PARAMETERS)
    repeat: Repeat | None = None
    steps: list[Step] = Field(min_length=1, max_length=MOST_JOBS)

    def job_of(self, step: Step) -> Content:
        """A step that has a spec, as the template of a job."""
        return Content(name=step.name, spec=step.spec).model_copy(
            update={"parameters": self.parameters}
        )

    def with_jobs(self, change: Callable[[Content], Content]) -> Self:
        steps = [
            step.model_copy(update={"spec": change(self.job_of(step)).spec}) if step.spec else step
            for step in self.steps
        ]
        parameters = change(self._parameters_alone).parameters
        return self.model_copy(update={"steps": steps, "parameters": parameters})

    def stored(self) -> dict[str, Any]:
        stored: dict[str, Any] = {"name": self.name} | super().stored()
        for step, data in zip(self.steps, stored["steps"], strict=True):
            data |= {"spec": step.spec.stored()} if step.spec else {}
        return stored

    def texts(self) -> Iterator[tuple[str, str]]:
        """Values come with their variables' names, which tell a token from other text."""
        names = {f"parameters.{n}.default": one.name for n, one in enumerate(self.parameters)}
        for field, text in super().texts():
            is_variable = ".spec.env." in field or ".template.values." in field
            name = field.rpartition(".")[2] if is_variable else names.get(field)
            yield field, f"{name}={text}" if name else text

    @property
    def _parameters_alone(self) -> Content:
        return self.job_of(Step(name=self.name, spec=JobSpec(command="true")))
