"""What is known of the place where a job will run."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field

from app.spec.inventory import Inventory
from app.spec.shell import VARIABLE
from app.spec.values import Line, Size, Value, VariableName, Word, matching

# The login variables that the portal asks for and stores. Others may hold secrets.
PATH_VARIABLES = ("SCRATCH", "PROJECT", "WORK", "DATA")

Unit = Literal["KB", "MB", "GB", "TB"]


class GpuModel(Value):
    name: Word  # As the scheduler wants it.
    label: Line
    memory: Size | None = None
    aliases: list[Word] = []


class StorageArea(Value):
    name: Line
    path: Line
    note: Line | None = None
    purge_days: int | None = Field(default=None, ge=1, le=3650)
    aliases: list[Line] = []  # Links by which members also reach it.


class Profile(Value):
    """A site's habits, read from a TOML file."""

    title: Line
    scheduler: Word
    host: Line | None = None
    folder: Line = "~/.batchdeck"
    storage: list[StorageArea] = []
    jupyterhub: Annotated[Line, matching(r"https?://\S+", "Enter a web address.")] | None = None

    time_required: bool = False
    picks_partition: bool = False
    memory_per: Literal["node", "cpu"] = "node"
    account_suffixes: list[Word] = []
    submit_pause: float = Field(default=0, ge=0, le=60)

    # What LSF leaves to each site.
    memory_unit: Unit = "MB"
    memory_limit_unit: Unit | None = None
    scratch_resource: Word = "tmp"
    gpu_syntax: Literal["gpu", "rusage"] = "gpu"
    account_option: Literal["-P", "-G"] = "-P"

    gpus: list[GpuModel] = []
    gpus_per: Literal["job", "node"] = "job"
    gpu_model_required: bool = False
    gpu_memory_resource: Word | None = None

    scratch_variable: Literal["TMPDIR"] | VariableName | None = None
    default_modules: list[Word] = []
    internet: bool = True
    proxy_module: Word | None = None
    container_module: Word | None = None
    container_cache: Line | None = None
    container_folders: list[Line] = ["~/containers"]

    def gpu(self, name: str | None) -> GpuModel | None:
        return next((gpu for gpu in self.gpus if name in (gpu.name, *gpu.aliases)), None)


@dataclass(frozen=True)
class Target:
    """A member's account at a site. Until they have connected, only the profile is known."""

    profile: Profile
    user: str = ""
    home: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict)
    inventory: Inventory = field(default_factory=Inventory)

    def expand(self, path: str) -> str:
        """Resolve `~` and known variables. A relative path starts from the home folder."""
        return posixpath.join(self.home or "", re.sub(r"^~(/+|$)", "", self.with_variables(path)))

    def with_variables(self, text: str) -> str:
        known = {**self.variables, "USER": self.user, "HOME": self.home}
        return VARIABLE.sub(lambda match: known.get(match[1] or match[2]) or match[0], text)

    def folder(self, *parts: str) -> str:
        """A place within Batchdeck's own folder on the cluster."""
        return posixpath.join(self.expand(self.profile.folder), *parts)
