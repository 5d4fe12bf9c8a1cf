"""A member's storage on one cluster: its areas, and tidying up in them."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass

from app.accounts.models import Person
from app.clusters import connections
from app.clusters.connections import Seat
from app.clusters.links import Links
from app.clusters.profiles import Profiles
from app.db import Database
from app.errors import Invalid
from app.files import names
from app.remote import files
from app.remote.client import Worker
from app.spec.job import TAR_ENDINGS
from app.spec.shell import VARIABLE
from app.spec.site import StorageArea, Target

IMAGE_ENDINGS = (".sif", ".simg", *TAR_ENDINGS)
MOST_AT_ONCE = 1000


def areas_of(target: Target) -> list[StorageArea]:
    """The profile's areas with this member's paths. Home is always among them."""
    areas = [
        area.model_copy(update={"path": posixpath.normpath(path)})
        for area in target.profile.storage
        if not VARIABLE.search(path := target.expand(area.path))
    ]
    if target.home and not any(area.name == "Home" or area.path == target.home for area in areas):
        areas.insert(0, StorageArea(name="Home", path=target.home))
    return areas


def area_of(target: Target, path: str) -> StorageArea | None:
    """The innermost area that holds `path`."""
    holders = {
        root: area
        for area in areas_of(target)
        for root in (area.path, *map(target.expand, area.aliases))
        if names.is_within(path, root)
    }
    return holders[max(holders, key=len)] if holders else None


@dataclass(frozen=True)
class Storage:
    seat: Seat
    target: Target
    links: Links

    @classmethod
    async def of(
        cls, db: Database, links: Links, profiles: Profiles, person: Person, cluster: str
    ) -> Storage:
        seat = await db.read(connections.working_seat, person, cluster)
        return cls(seat, profiles.target(seat.cluster, seat.connection), links)

    async def worker(self) -> Worker:
        return await self.links.of(self.seat.usable()).worker()

    def resolve(self, text: str, field: str = "path") -> str:
        return names.resolve(self.target, text, field)

    def children(self, folder: str, chosen: Sequence[str]) -> list[str]:
        if len(chosen) > MOST_AT_ONCE:
            raise Invalid(f"Choose at most {MOST_AT_ONCE:,} at once.", field="name")
        return [names.child(folder, name) for name in dict.fromkeys(chosen)]

    async def images(self) -> list[files.Entry]:
        """The container images in the profile's folders, newest first."""
        folders = [self.target.expand(path) for path in self.target.profile.container_folders]
        return await files.find(await self.worker(), folders, IMAGE_ENDINGS)

    async def move(self, path: str, to: str) -> None:
        if to != path and names.is_within(to, path):
            raise Invalid("A folder cannot be moved into itself.", field="to")
        await files.move(await self.worker(), path, to, self._roots)

    async def delete(self, paths: Sequence[str], *, recursive: bool) -> None:
        await files.delete(await self.worker(), paths, self._roots, recursive=recursive)

    @property
    def _roots(self) -> list[str]:
        return [self.resolve("~"), *(area.path for area in areas_of(self.target))]
