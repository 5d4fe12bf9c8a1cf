"""Site profiles: those that ship with Batchdeck, overlaid with the lab's own."""

import tomllib
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import ValidationError

from app.clusters.models import Cluster, Connection
from app.errors import Invalid, NotFound, explain
from app.schedulers import SCHEDULERS
from app.schedulers.base import Scheduler
from app.settings import Settings
from app.spec.inventory import Inventory
from app.spec.site import Profile, Target
from app.web.services import service

SHIPPED = Path(__file__).with_name("sites")


class Profiles:
    def __init__(self, settings: Settings) -> None:
        self._own_folder = str(settings.data_dir / "this-machine")
        self.inventories: dict[int, Inventory] = {}  # By connection; `Surveys` keeps them.
        files: defaultdict[str, list[Path]] = defaultdict(list)
        for folder in (SHIPPED, settings.data_dir / "profiles"):
            for path in folder.glob("*.toml"):
                files[path.stem].append(path)
        self.all = {
            name: _validate(paths[-1], _table(name, files))
            for name, paths in sorted(files.items())
            if not name.startswith("_")  # Those exist only to be extended.
        }

    def named(self, name: str) -> Profile:
        if name not in self.all:
            known = ", ".join(sorted(self.all))
            raise NotFound(f"There is no profile “{name}”. Choose from: {known}.", field="profile")
        return self.all[name]

    def scheduler(self, cluster: Cluster) -> Scheduler:
        return SCHEDULERS[self.named(cluster.profile).scheduler]

    def target(self, cluster: Cluster, connection: Connection | None) -> Target:
        profile = self.named(cluster.profile)
        if cluster.is_this_machine:
            profile = profile.model_copy(update={"folder": self._own_folder})
        if not connection:
            return Target(profile)
        inventory = self.inventories.get(connection.id) or Inventory()
        return Target(
            profile, connection.unix_user, connection.home, connection.variables, inventory
        )


def _table(
    name: str, files: Mapping[str, list[Path]], within: tuple[str, ...] = ()
) -> dict[str, Any]:
    """The lab's keys replace the shipped ones, which replace those of the profile extended."""
    table = {key: value for path in files[name] for key, value in _read(path).items()}
    if (base := table.pop("extends", None)) is None:
        return table
    if str(base) not in files or base in (*within, name):
        raise Invalid(f"{files[name][-1]}: extends: “{base}” is unknown, or extends this one.")
    return _table(base, files, (*within, name)) | table


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise Invalid(f"{path} is not valid TOML in UTF-8: {error}") from None


def _validate(path: Path, table: dict[str, Any]) -> Profile:
    try:
        profile = Profile.model_validate(table)
    except ValidationError as error:
        problem = error.errors()[0]
        raise Invalid(f"{path}: {'.'.join(map(str, problem['loc']))}: {explain(problem)}") from None
    if profile.scheduler not in SCHEDULERS:
        raise Invalid(f"{path}: scheduler: Choose from {', '.join(SCHEDULERS)}.")
    return profile


Sites = Annotated[Profiles, service(Profiles)]
