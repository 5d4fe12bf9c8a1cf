"""What a job asks of the scheduler."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field

from app.spec.values import Count, Duration, Line, Size, TaskRange, Value, Word, matching


class Gpus(Value):
    count: Count = 1
    model: Word | None = None
    min_memory: Size | None = None
    per: Literal["job", "node", "task"] | None = None  # By default, on each of the job's nodes.


class Mail(Value):
    on: list[Literal["begin", "end", "fail"]] = Field(default=["end", "fail"], min_length=1)
    address: Annotated[Line, matching(r"[^\s@]+@[^\s@]+", "Enter one mail address.")] | None = None


class Resources(Value):
    time: Duration | None = None
    cpus: Count | None = None  # For each task.
    memory: Size | None = None  # On each node.
    memory_per: Literal["cpu"] | None = None  # Ask for it divided among the CPUs, on any site.
    scratch: Size | None = None
    gpus: Gpus | None = None

    nodes: Count | None = None
    tasks: Count | None = None
    tasks_per_node: Count | None = None
    whole_nodes: bool = False
    cpu_model: Word | None = None

    array: TaskRange | None = None
    throttle: Count | None = None

    account: Word | None = None
    partition: Word | None = None
    qos: Word | None = None
    mail: Mail | None = None
    directives: list[Line] = Field(default=[], max_length=200)

    def overridden_by(self, overrides: Resources) -> Self:
        return self.model_copy(update={name: value for name, value in overrides if value})

    @property
    def tasks_on_a_node(self) -> int:
        return self.tasks_per_node or math.ceil((self.tasks or 1) / (self.nodes or 1))

    @property
    def tasks_in_all(self) -> int:
        return self.tasks or (self.nodes or 1) * (self.tasks_per_node or 1)

    @property
    def cpus_on_a_node(self) -> int:
        return (self.cpus or 1) * self.tasks_on_a_node

    @property
    def gpus_on_a_node(self) -> int:
        if not self.gpus:
            return 0
        if self.gpus.per == "job":
            return math.ceil(self.gpus.count / (self.nodes or 1))
        return self.gpus.count * (self.tasks_on_a_node if self.gpus.per == "task" else 1)

    @property
    def may_span_nodes(self) -> bool:
        return self.nodes > 1 if self.nodes else (self.tasks or 1) > (self.tasks_per_node or 1)
