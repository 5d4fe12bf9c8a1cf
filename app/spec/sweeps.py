"""Parameter sweeps: a grid of lists, the rows of a table, or every row with every grid point."""

import math
from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import Field, model_validator

from app.spec.arrays import MOST_TASKS
from app.spec.values import Text, Value, VariableName


@dataclass(frozen=True)
class Parameter:
    name: str
    values: list[str]
    stride: int  # For how many points in a row each value holds.

    def value_at(self, point: int) -> str:
        """Points count from 0, whatever number the scheduler gives to an array's first task."""
        return self.values[point // self.stride % len(self.values)]


class Sweep(Value):
    grid: dict[VariableName, Annotated[list[Text], Field(min_length=1)]] = {}
    table: list[dict[VariableName, Text]] = []

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.grid and not any(self.table):
            raise ValueError("A sweep needs a grid or a table.")
        if any(row.keys() != self.table[0].keys() for row in self.table):
            raise ValueError("Every row of the table needs the same columns.")
        if twice := self.table and self.grid.keys() & self.table[0].keys():
            raise ValueError(f"{min(twice)} is in both the grid and the table.")
        if self.size > MOST_TASKS:
            raise ValueError(f"That makes more tasks than the limit of {MOST_TASKS:,}.")
        return self

    @property
    def size(self) -> int:
        return max(len(self.table), 1) * math.prod(map(len, self.grid.values()))

    def parameters(self) -> list[Parameter]:
        """The last one changes fastest, as in nested loops."""
        stride = self.size // max(len(self.table), 1)
        columns = self.table[0] if self.table else ()
        parameters = [
            Parameter(name, [row[name] for row in self.table], stride) for name in columns
        ]
        for name, values in self.grid.items():
            stride //= len(values)
            parameters.append(Parameter(name, values, stride))
        return parameters
