"""Making templates of many files at once. One that cannot be read does not hold up the rest."""

import asyncio
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from app.accounts.models import Person
from app.clusters import connections
from app.clusters.links import Links
from app.clusters.profiles import Profiles
from app.db import Database
from app.errors import Invalid
from app.jobs import mending
from app.library import authoring, files
from app.library.authoring import Author
from app.library.content import Content
from app.remote.client import Worker
from app.remote.errors import RemoteError
from app.spec.findings import validated

MOST_FILES = 200
SCRIPT_ENDINGS = (".sh", ".bash", ".sbatch", ".slurm", ".sl", ".batch", ".job", ".sub", ".lsf")


@dataclass(frozen=True)
class Collected:
    file: str
    outcome: authoring.Outcome | Literal["skipped"]
    template_id: int | None = None
    problem: str | None = None


async def from_files(
    db: Database, profiles: Profiles, person: Person, uploads: Sequence[tuple[str, bytes]]
) -> list[Collected]:
    author = await db.read(Author.of, profiles, person)
    return [await _collect(db, author, name, data) for name, data in uploads]


async def from_folder(
    db: Database, links: Links, profiles: Profiles, person: Person, cluster: str, path: str
) -> list[Collected]:
    if not path.strip() or not path.isprintable():
        raise Invalid("Name a folder, such as ~/project/jobs.", field="path")
    seat = await db.read(connections.working_seat, person, cluster)
    folder = posixpath.normpath(profiles.target(seat.cluster, seat.usable()).expand(path.strip()))
    worker = await links.of(seat.usable()).worker()
    names = await _names_in(worker, folder)
    author = await db.read(Author.of, profiles, person)

    async def collect(name: str) -> Collected:
        try:
            data = await worker.read_whole(posixpath.join(folder, name), files.LARGEST)
        except RemoteError as error:
            return Collected(name, "skipped", problem=error.message)
        return await _collect(db, author, name, data, folder)

    return await asyncio.gather(*map(collect, names))


async def _names_in(worker: Worker, folder: str) -> list[str]:
    wanted = (*SCRIPT_ENDINGS, files.ENDING)
    try:
        present = await worker.names_in(folder)
    except RemoteError as error:
        raise Invalid(f"{error.message.rstrip('.')}.", field="path") from None
    names = sorted(name for name in present if name.isprintable() and name.endswith(wanted))
    if not names:
        message = f"{folder} is missing, or holds no file that ends in {', '.join(wanted)}."
        raise Invalid(message, field="path")
    if len(names) > MOST_FILES:
        raise Invalid(f"That folder holds over {MOST_FILES} scripts. Split it up.", field="path")
    return names


async def _collect(
    db: Database, author: Author, name: str, data: bytes, folder: str | None = None
) -> Collected:
    try:
        content = files.read(data) if name.endswith(".toml") else _script(name, data, folder)
        source = f"{posixpath.basename(folder or '')}/{name}".lstrip("/")
        template, outcome = await db.write(authoring.bring_in, author, content, source)
    except Invalid as error:
        return Collected(name, "skipped", problem=error.message)
    return Collected(name, outcome, template.id)


def _script(name: str, data: bytes, folder: str | None) -> Content:
    # With its folder, since every project has a train.sh.
    title = posixpath.join(posixpath.basename(folder or ""), name)[-100:]
    return validated(Content, {"name": title, "script": mending.decode(data), "folder": folder})
