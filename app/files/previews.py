"""Reading enough of a file to show or edit it."""

from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass

from app.errors import Invalid
from app.files import texts
from app.files.downloads import PICTURES, ending_of
from app.remote.client import Worker
from app.remote.files import Entry
from app.remote.streams import Stream

LARGEST_PICTURE = 50 * 2**20


@dataclass(frozen=True)
class Excerpt:
    data: bytes
    size: int  # Of the whole file.
    version: str

    @property
    def is_whole(self) -> bool:
        return len(self.data) == self.size


@dataclass(frozen=True)
class Preview:
    is_picture: bool = False
    drawing: str | None = None  # An SVG as a data address. In an <img>, its scripts never run.
    text: str | None = None
    is_whole: bool = True
    is_editable: bool = False


async def excerpt(worker: Worker, path: str, *, of_end: bool = False) -> Excerpt:
    async with Stream(worker) as stream:
        found = await stream.open("download", path=path)
        length = min(found["size"], texts.LARGEST_EDITED)
        start = found["size"] - length if of_end else 0
        data = b"".join([piece async for piece in stream.read(start, start + length)])
    return Excerpt(data, found["size"], found["version"])


async def for_editing(worker: Worker, path: str) -> Excerpt:
    if not (found := await excerpt(worker, path)).is_whole:
        raise Invalid(f"Files over {texts.LARGEST_EDITED // 1024} kB cannot be edited here.")
    return found


async def preview(worker: Worker, entry: Entry, *, of_end: bool) -> Preview:
    if entry.size is None:
        return Preview()
    if ending_of(entry.path) in PICTURES:
        return Preview(is_picture=entry.size <= LARGEST_PICTURE)
    found = await excerpt(worker, entry.path, of_end=of_end)
    if b"\0" in found.data:
        return Preview()
    is_editable = False
    with suppress(Invalid):
        texts.editable(found.data)
        is_editable = found.is_whole
    if found.is_whole and ending_of(entry.path) == ".svg":
        drawing = f"data:image/svg+xml;base64,{b64encode(found.data).decode()}"
        return Preview(drawing=drawing, is_editable=is_editable)
    text = found.data.decode("utf-8-sig", errors="replace")
    return Preview(text=text, is_whole=found.is_whole, is_editable=is_editable)
