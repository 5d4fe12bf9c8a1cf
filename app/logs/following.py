"""Following a file on a cluster. Each viewer keeps its own place, so none waits for another."""

import asyncio
import zlib
from collections.abc import AsyncIterator
from dataclasses import dataclass

from app.clusters.link import Link
from app.logs.files import Remnant
from app.logs.reading import TAIL, last_lines, part
from app.remote.client import Chunk, Worker
from app.remote.errors import RemoteFileMissing, Unreachable

# Bytes written on another host can take a moment to show on a shared file system.
SETTLING_TIME = 0.5

# A requeue empties a log in place, and it may outgrow our offset before we look again. So each
# read goes over this many old bytes, to see that they are still the same.
OVERLAP = 256

# Nobody reads faster than this, and a browser that is sent more stops answering.
SKIMMED_PER_SECOND = 256 * 1024
LINE_COST = 64
MOST_BEHIND = 2 * TAIL


@dataclass(frozen=True)
class Place:
    offset: int
    checksum: int | None = None  # Of the overlap, if the viewer has seen it.

    @classmethod
    def after(cls, chunk: Chunk) -> Place:
        return cls(chunk.end, zlib.crc32(chunk.data[-OVERLAP:]))

    @property
    def overlap(self) -> int:
        return min(self.offset, OVERLAP)

    def fits(self, chunk: Chunk) -> bool:
        """Whether `chunk`, read from the overlap on, is of the same log as before."""
        seen = zlib.crc32(chunk.data[: self.overlap])
        return chunk.size >= self.offset and self.checksum in (None, seen)


@dataclass(frozen=True)
class Piece:
    start: int
    data: bytes
    resume: Place
    truncated: bool = False  # The file was emptied, and starts again.
    skipped: bool = False  # It is the log's end, and may not join on to the last piece.

    @property
    def end(self) -> int:
        return self.start + len(self.data)


@dataclass
class _Wait:
    task: asyncio.Task[Chunk]
    viewers: int = 0


class Followers:
    """Viewers who are at the same place in a file share one request to the worker."""

    def __init__(self) -> None:
        self._waits: dict[tuple[Worker, str, int], _Wait] = {}

    async def follow(
        self, link: Link, path: str, place: Place | None, finished: asyncio.Event, *, skim: bool
    ) -> AsyncIterator[Piece]:
        """The bytes from `place` on, until the file is `finished` and has been read to its end.

        Without a place it starts near the end. To `skim` is to go there whenever it is far off.
        """
        behind = True
        while chunk := await self._fetch(link, path, place, finished, behind):
            if place is None:
                tail = last_lines(chunk)
                piece = Piece(tail.offset, tail.data, Place.after(chunk), skipped=True)
            elif not place.fits(chunk):
                piece = Piece(0, b"", Place(0), truncated=True)
            elif skim and chunk.size - place.offset > MOST_BEHIND:
                place = None
                continue
            else:
                piece = Piece(place.offset, chunk.data[place.overlap :], Place.after(chunk))

            place, behind = piece.resume, piece.end < chunk.size
            if piece.data or piece.truncated or piece.skipped:
                yield piece
            if skim:
                cost = len(piece.data) + LINE_COST * piece.data.count(b"\n")
                await asyncio.sleep(min(cost / SKIMMED_PER_SECOND, 0.5))

    async def _fetch(
        self, link: Link, path: str, place: Place | None, finished: asyncio.Event, behind: bool
    ) -> Chunk | None:
        """Waits out a lost link and a file that is not there yet. None means that all is read."""
        while True:
            last_try = finished.is_set() and not link.is_open
            try:
                # For a finished file, a reason is of more use than a wait.
                worker = await (link.worker() if last_try else link.ready())
                if place is None:
                    return await worker.read(path, -TAIL, TAIL)
                if not behind and (chunk := await self._wait(worker, path, place, finished)):
                    return chunk
                # The worker looks at a quiet file only now and then, so silence proves nothing.
                chunk = await worker.read(path, place.offset - place.overlap)
                return chunk if behind or chunk.size != place.offset else None
            except Unreachable:
                if last_try:
                    raise
            except RemoteFileMissing:
                if finished.is_set():
                    raise
                if place is None:
                    return Chunk(0, b"", 0)
                behind = False

    async def _wait(
        self, worker: Worker, path: str, place: Place, finished: asyncio.Event
    ) -> Chunk | None:
        """The file's next change, or None if it is finished and none comes."""
        key = (worker, path, place.offset)
        if key not in self._waits or self._waits[key].task.done():
            request = worker.follow(path, place.offset, place.overlap)
            self._waits[key] = _Wait(asyncio.create_task(request))
        wait = self._waits[key]
        wait.viewers += 1
        ending = asyncio.create_task(finished.wait())
        try:
            await asyncio.wait([wait.task, ending], return_when=asyncio.FIRST_COMPLETED)
            if not wait.task.done():
                await asyncio.wait([wait.task], timeout=SETTLING_TIME)
            return wait.task.result() if wait.task.done() else None
        finally:
            ending.cancel()
            wait.viewers -= 1
            if not wait.viewers:
                wait.task.cancel()
                if self._waits.get(key) is wait:
                    del self._waits[key]


async def rest_of(remnant: Remnant, place: Place | None) -> Piece:
    """What following would have given, had the file still been there."""
    kept = remnant.kept
    rest = kept.between(place.offset, kept.end) if place else await part(remnant, "last")
    skipped = not place or place.offset < kept.offset
    return Piece(rest.offset, rest.data, Place.after(kept), skipped=skipped)
