"""What the sample lab works on, and how that goes wrong, as `samples.toml` has it."""

import tomllib
from functools import cache
from pathlib import Path

from app.library.content import Content
from app.schedulers.reports import State
from app.spec.inventory import Inventory
from app.spec.values import Value


class Work(Value):
    content: Content
    is_shared: bool = False
    weight: int  # How often it is run, beside the others.
    hours: float  # How long that typically takes.
    gpu_use: float = 0
    cpu_use: float
    memory_use: float


class Ending(Value):
    state: State
    weight: int
    exit_code: int | None = None
    needs_gpu: bool = False
    log: str = ""


class Samples(Value):
    host_key: str
    projects: list[str]
    inventory: Inventory
    work: dict[str, Work]
    endings: list[Ending]


@cache
def samples() -> Samples:
    text = Path(__file__).with_name("samples.toml").read_text()
    return Samples.model_validate(tomllib.loads(text))
