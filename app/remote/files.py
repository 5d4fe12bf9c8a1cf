"""A member's files, through the worker: the portal's end of `app.remote.filing`."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from posixpath import basename
from typing import Any, Literal

from app.remote.client import Worker

Sort = Literal["name", "-name", "size", "-size", "modified", "-modified"]

DRAFT_ENDING = ".batchdeck-part"
SLOW = 600.0  # For what walks a tree, or waits for a shared disk.
_LAST_MOMENT = 253402214400  # Of the year 9999. Archives bring files of any date.


@dataclass(frozen=True)
class Entry:
    path: str
    kind: Literal["folder", "file", "other"]
    size: int | None
    modified: datetime
    mode: str
    link: str | None

    @property
    def name(self) -> str:
        return basename(self.path) or "/"


@dataclass(frozen=True)
class Selection:
    """Which entries of a folder, in which order. `match` is part of a name, or a wildcard."""

    sort: Sort = "name"
    match: str = ""
    hidden: bool = True
    start: int = 0
    count: int = 200


@dataclass(frozen=True)
class Folder:
    entries: list[Entry]
    total: int
    hidden: int
    unfinished: list[Entry]  # The drafts of uploads.
    writable: bool


@dataclass(frozen=True)
class Tally:
    files: int
    size: int
    complete: bool
    unreadable: str | None


@dataclass(frozen=True)
class Disk:
    """The file system under a path, whose links are resolved."""

    path: str
    exists: bool
    used: int
    free: int
    files: int
    free_files: int


async def examine(worker: Worker, path: str) -> Entry:
    header, _ = await worker.ask("examine", path=path)
    return _entry(header["entry"])


async def list_folder(worker: Worker, path: str, selection: Selection) -> Folder:
    header, _ = await worker.ask(
        "list_folder", patience=120, path=path, unfinished=DRAFT_ENDING, **vars(selection)
    )
    entries, unfinished = (list(map(_entry, header.pop(key))) for key in ("entries", "unfinished"))
    return Folder(entries, unfinished=unfinished, **header)


async def tally(worker: Worker, paths: Sequence[str], seconds: float) -> Tally:
    header, _ = await worker.ask("tally", paths=paths, seconds=seconds)
    return Tally(**header["tally"])


async def find(worker: Worker, folders: Sequence[str], endings: Sequence[str]) -> list[Entry]:
    header, _ = await worker.ask("find", folders=folders, endings=endings)
    return list(map(_entry, header["entries"]))


async def disks(worker: Worker, paths: Sequence[str]) -> list[Disk]:
    header, _ = await worker.ask("disks", paths=paths)
    return [Disk(**disk) for disk in header["disks"]]


async def new_folder(worker: Worker, path: str) -> None:
    await worker.ask("new_folder", path=path)


async def move(worker: Worker, path: str, to: str, roots: Sequence[str]) -> None:
    """Never onto another file, and never one of `roots` or a folder that holds one."""
    await worker.ask("move", path=path, to=to, roots=roots)


async def delete(
    worker: Worker, paths: Sequence[str], roots: Sequence[str], *, recursive: bool
) -> None:
    await worker.ask("delete", patience=SLOW, paths=paths, recursive=recursive, roots=roots)


def _entry(fields: dict[str, Any]) -> Entry:
    seconds = min(max(fields.pop("modified"), 0), _LAST_MOMENT)
    return Entry(modified=datetime.fromtimestamp(seconds, UTC), **fields)
