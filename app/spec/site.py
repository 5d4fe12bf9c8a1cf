"""What is known of the place where a job will run."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from app.spec.shell import VARIABLE
from app.spec.values import Line, Size, Value, VariableName, Word

# The login variables that the portal asks for and stores. Others may hold secrets.
PATH_VARIABLES = ("SCRATCH", "PROJECT", "WORK", "DATA")


class GpuModel(Value):
    name: Word  # As the scheduler wants it.
    label: Line
    memory: Size | None = None
    aliases: list[Word] = []


class Profile(Value):
    """A site's habits, read from a TOML file."""

    title: Line
    scheduler: Word
    host: Line | None = None
    folder: Line = "~/.batchdeck"

    memory_per: Literal["node", "cpu"] = "node"
    scratch_variable: VariableName | None = None
    gpu_memory_resource: Word | None = None
    gpus: list[GpuModel] = []
    container_runtime: Literal["apptainer", "singularity"] = "apptainer"

    def gpu(self, name: str | None) -> GpuModel | None:
        return next((gpu for gpu in self.gpus if name in (gpu.name, *gpu.aliases)), None)


@dataclass(frozen=True)
class Target:
    """A member's account at a site. Until they have connected, only the profile is known."""

    profile: Profile
    user: str | None = None
    home: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict)

    def expand(self, path: str) -> str:
        """Resolve `~` and known variables. A relative path starts from the home folder."""
        known = {**self.variables, "USER": self.user, "HOME": self.home}
        path = VARIABLE.sub(lambda match: known.get(match[1] or match[2]) or match[0], path)
        return posixpath.join(self.home or "", re.sub(r"^~(/+|$)", "", path))

    def folder(self, *parts: str) -> str:
        """A place within Batchdeck's own folder on the cluster."""
        return posixpath.join(self.expand(self.profile.folder), *parts)
