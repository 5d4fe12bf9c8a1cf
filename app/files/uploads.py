"""Writing a file on the cluster: into a hidden draft, which takes its name only once complete."""

import asyncio
import hashlib
import posixpath
import secrets
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Annotated

from fastapi import Header, Query, Request
from pydantic import BaseModel

from app.errors import Invalid
from app.files import names
from app.remote.client import Worker
from app.remote.files import DRAFT_ENDING
from app.remote.streams import Stream

LARGEST = 2**42
LONGEST_PAUSE = 120.0
NOTHING = ""  # The version of a file that does not exist.

Key = Annotated[str, Query(min_length=1, max_length=200)]
Count = Annotated[int, Query(ge=0, le=LARGEST)]


class Progress(BaseModel):
    offset: int  # How many bytes have arrived.
    version: str | None  # Of the file that has the name now.
    complete: bool = False


@dataclass
class Terms:
    """What a request says of its upload. With the key `upload`, it can come in parts."""

    upload: Annotated[str | None, Query(min_length=1, max_length=200)] = None
    offset: Count = 0
    size: Annotated[int | None, Query(ge=0, le=LARGEST)] = None
    parents: bool = False
    if_match: Annotated[str | None, Header()] = None
    if_none_match: Annotated[str | None, Header(pattern=r"^\*$")] = None

    @property
    def replaces(self) -> str | None:
        """The only version that may be replaced, or None for any."""
        return NOTHING if self.if_none_match else self.if_match and self.if_match.strip('"')


async def receive(worker: Worker, path: str, terms: Terms, request: Request) -> Progress:
    if terms.upload and terms.size is None:
        raise Invalid("An upload in parts needs the whole file's size.", field="size")
    if terms.offset and not terms.upload:
        raise Invalid("Only an upload with a key can be resumed.", field="upload")
    if "content-range" in request.headers:  # Taken for the whole, a part would replace the file.
        raise Invalid("Send parts with upload, offset and size, and not with Content-Range.")
    if terms.size is None and "content-length" in request.headers:
        terms.size = int(request.headers["content-length"])
    return await _write(worker, path, terms, _body_of(request))


async def save(worker: Worker, path: str, data: bytes, replaces: str) -> None:
    async def whole() -> AsyncIterator[bytes]:
        yield data

    await _write(worker, path, Terms(size=len(data), if_match=replaces), whole())


async def progress(worker: Worker, path: str, key: str, *, give_up: bool = False) -> Progress:
    header, _ = await worker.ask(
        "upload_state", path=path, draft=_draft(path, key), give_up=give_up
    )
    return Progress(offset=header["offset"], version=header["version"] or None)


def name_of_draft(draft: str) -> str:
    """The start of the name that it was to get."""
    return draft.removeprefix(".").removesuffix(DRAFT_ENDING).rpartition(".")[0]


def _draft(path: str, key: str) -> str:
    name = names.raw(posixpath.basename(path))
    digest = hashlib.sha256(name + b"/" + key.encode()).hexdigest()[:16]
    return f".{name[:150].decode(errors='ignore')}.{digest}{DRAFT_ENDING}"


async def _write(worker: Worker, path: str, terms: Terms, body: AsyncIterator[bytes]) -> Progress:
    arrived = terms.offset

    async def counted() -> AsyncIterator[bytes]:
        nonlocal arrived
        async for chunk in body:
            arrived += len(chunk)
            if terms.size is not None and arrived > terms.size:
                raise Invalid(f"More than the {terms.size:,} bytes announced came.", field="size")
            yield chunk

    async with Stream(worker) as stream:
        await stream.open(
            "upload",
            path=path,
            draft=_draft(path, terms.upload or secrets.token_hex()),
            offset=terms.offset,
            size=terms.size,
            replaces=terms.replaces,
            parents=terms.parents,
            keep=bool(terms.upload),
        )
        await stream.write(counted())
        if terms.size in (None, arrived):
            return Progress(offset=arrived, version=await stream.finish(), complete=True)
    if not terms.upload:
        raise Invalid(f"Only {arrived:,} of {terms.size:,} bytes came.", field="size")
    return Progress(offset=arrived, version=None)


async def _body_of(request: Request) -> AsyncIterator[bytes]:
    """A laptop that falls asleep never closes its connection."""
    chunks = request.stream()
    try:
        while True:
            async with asyncio.timeout(LONGEST_PAUSE):
                if not (chunk := await anext(chunks)):
                    return
            yield chunk
    except TimeoutError:
        raise Invalid(f"Nothing came for {LONGEST_PAUSE:.0f} seconds.") from None
