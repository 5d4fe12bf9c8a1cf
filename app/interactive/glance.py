"""A look at a running job's processes, GPUs and scratch."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from app.clusters.profiles import Profiles
from app.interactive import places
from app.jobs.output import TaskView
from app.remote.client import Worker
from app.remote.commands import Command
from app.remote.errors import RemoteError

_PROBE = Path(__file__).with_name("probe.py").read_text()


class Process(BaseModel):
    pid: int
    cpu: float  # In cores.
    memory: int  # Bytes, here and below.
    command: str


class Gpu(BaseModel):
    """In nvidia-smi's words, which for some cards are not numbers."""

    index: str
    name: str
    use: str
    used: str
    total: str


class Scratch(BaseModel):
    path: str
    used: int | None  # None if measuring took too long.
    free: int


class Glance(BaseModel):
    processes: list[Process]  # The busiest.
    process_count: int
    gpus: list[Gpu] | None  # None where there is no nvidia-smi.
    scratch: Scratch | None


async def take(worker: Worker, profiles: Profiles, view: TaskView) -> Glance:
    entrance = places.entrance(profiles, view, terminal=False)
    scratch = profiles.named(view.own.seat.cluster.profile).scratch_variable or "TMPDIR"
    argv = [*entrance.prefix, "python3", "-ISc", _PROBE, entrance.sign, scratch]
    result = await worker.run(Command(argv, timeout=25, limit=2**20))
    try:
        # A site's task prolog may print first.
        return Glance.model_validate_json(result.stdout.rstrip().rpartition("\n")[2])
    except ValidationError:
        raise RemoteError(f"Could not look into the job. {result.complaint[-500:]}") from None
