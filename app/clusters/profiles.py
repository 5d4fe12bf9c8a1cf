"""Site profiles: those that ship with Batchdeck, overlaid with the lab's own."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

from pydantic import ValidationError

from app.clusters.models import Cluster, Connection
from app.errors import Invalid, NotFound
from app.schedulers import SCHEDULERS
from app.schedulers.base import Scheduler
from app.settings import Settings
from app.spec.site import Profile, Target
from app.web.failures import explain
from app.web.services import service

SHIPPED = Path(__file__).with_name("sites")


class Profiles:
    def __init__(self, settings: Settings) -> None:
        self._own_folder = str(settings.data_dir / "this-machine")
        tables: dict[str, dict[str, Any]] = {}
        self.all: dict[str, Profile] = {}
        for folder in (SHIPPED, settings.data_dir / "profiles"):
            for path in sorted(folder.glob("*.toml")):
                tables[path.stem] = tables.get(path.stem, {}) | _read(path)
                self.all[path.stem] = _validate(path, tables[path.stem])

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
        return Target(profile, connection.unix_user, connection.home, connection.variables)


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
