"""Sending files and folders to a client, as data that no browser will run."""

import logging
import posixpath
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack

from fastapi import Response
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from app.errors import BatchdeckError, Forbidden
from app.files import names
from app.remote import files
from app.remote.client import Worker
from app.remote.streams import Stream

# Kinds of picture that cannot hold a script. All else goes out as plain bytes.
PICTURES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
    ".bmp": "image/bmp",
}

log = logging.getLogger(__name__)


class _Download(StreamingResponse):
    def __init__(
        self, pieces: AsyncIterator[bytes], opened: AsyncExitStack, name: str, media_type: str
    ) -> None:
        super().__init__(pieces, media_type=media_type)
        self.headers["Content-Disposition"] = names.disposition(name)
        self.headers["Content-Security-Policy"] = "default-src 'none'; sandbox"
        self.headers["Cross-Origin-Resource-Policy"] = "same-origin"
        self.headers["X-Accel-Buffering"] = "no"
        self._opened = opened

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._opened:
            try:
                await super().__call__(scope, receive, send)
            except BatchdeckError as error:
                # Left without its end, the answer counts as failed, and not as a shorter file.
                log.warning("A download was cut off: %r", error.message)


def ending_of(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


async def file(worker: Worker, path: str, headers: Mapping[str, str]) -> Response:
    """The file, or the range that resumes an earlier download of this very version."""
    async with AsyncExitStack() as opened:
        stream = await opened.enter_async_context(Stream(worker))
        found = await stream.open("download", path=path)
        size, tag = found["size"], f'"{found["version"]}"'
        is_same = headers.get("if-range", tag) == tag
        part = requested_range(headers.get("range", ""), size) if is_same else None
        if part is not None and not part:
            return Response(status_code=416, headers={"Content-Range": f"bytes */{size}"})
        sent = part or range(size)
        response = _Download(
            stream.read(sent.start, sent.stop),
            opened.pop_all(),
            posixpath.basename(path),
            PICTURES.get(ending_of(path), "application/octet-stream"),
        )
    response.headers.update({"Content-Length": str(len(sent)), "Accept-Ranges": "bytes"})
    response.headers["ETag"] = tag
    if part:
        response.status_code = 206
        response.headers["Content-Range"] = f"bytes {part.start}-{part.stop - 1}/{size}"
    return response


def requested_range(header: str, size: int) -> range | None:
    """None where the whole file is to be sent, and empty if the range lies beyond it."""
    match = re.fullmatch(r"bytes=([0-9]{0,19})-([0-9]{0,19})", header)
    if not match or not any(match.groups()):
        return None
    if not match[1]:
        return range(max(size - int(match[2]), 0), size)
    return range(int(match[1]), min(int(match[2] or size) + 1, size))


async def archive(worker: Worker, folder: str, chosen: Sequence[str]) -> Response:
    """A tar of the `chosen` paths in `folder`, or else of all of it, made as it is sent."""
    name = posixpath.basename(chosen[0] if len(chosen) == 1 else folder) or "files"
    if not chosen:
        (disk,) = await files.disks(worker, [folder])  # Tar would pack only a link to it.
        folder, chosen = posixpath.dirname(disk.path), [disk.path]
    # Once the download has begun, a failure can no longer be explained.
    if unreadable := (await files.tally(worker, chosen, seconds=0.5)).unreadable:
        raise Forbidden(f"You may not read {names.visible(unreadable)}, so nothing was packed.")
    async with AsyncExitStack() as opened:
        stream = await opened.enter_async_context(Stream(worker))
        packed = [posixpath.basename(path) or "." for path in chosen]
        await stream.open("archive", folder=folder, names=packed)
        return _Download(stream.read(), opened.pop_all(), f"{name}.tar", "application/x-tar")
