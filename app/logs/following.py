"""Following a file on a cluster. Each viewer keeps its own offset, so none waits for another."""

import asyncio
import codecs
from collections.abc import AsyncIterator
from dataclasses import dataclass

from app.clusters.link import Link
from app.remote.client import Chunk, Worker
from app.remote.errors import RemoteFileMissing, Unreachable

# Bytes written on another host can take a moment to show on a shared file system.
SETTLING_TIME = 0.5


@dataclass(frozen=True)
class Piece:
    text: str
    start: int
    end: int  # Where to resume. It never falls inside a character.
    truncated: bool = False  # The file was cut short, and starts again.


@dataclass
class _Wait:
    task: asyncio.Task[Chunk]
    viewers: int = 0


class Followers:
    """Viewers who are at the same place in a file share one request to the worker."""

    def __init__(self) -> None:
        self._waits: dict[tuple[Worker, str, int], _Wait] = {}

    async def follow(
        self, link: Link, path: str, offset: int, finished: asyncio.Event, most_behind: int | None
    ) -> AsyncIterator[Piece]:
        """Text from `offset` on, until the file is `finished` and has been read to its end.

        A viewer more than `most_behind` bytes from the end skips ahead.
        """
        decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        behind, shown = False, offset
        while True:
            last_try = finished.is_set() and not link.is_open
            try:
                # For a finished file, a reason is of more use than a wait.
                worker = await (link.worker() if last_try else link.ready())
                chunk = await (
                    worker.read(path, offset)
                    if behind
                    else self._next(worker, path, offset, finished)
                )
            except Unreachable:
                if last_try:
                    raise
                continue
            except RemoteFileMissing:
                if finished.is_set():
                    raise
                behind = False
                continue

            if not chunk:
                break
            if chunk.size < offset:
                offset = shown = 0
                decoder.reset()
                yield Piece("", 0, 0, truncated=True)
            elif most_behind and chunk.size - offset > most_behind:
                offset = shown = chunk.size - most_behind // 2
                decoder.reset()
            else:
                offset, text = chunk.end, decoder.decode(chunk.data)
                if text:
                    start, shown = shown, offset - len(decoder.getstate()[0])
                    yield Piece(text, start, shown)
            behind = offset < chunk.size
        if rest := decoder.decode(b"", final=True):
            yield Piece(rest, shown, offset)

    async def _next(
        self, worker: Worker, path: str, offset: int, finished: asyncio.Event
    ) -> Chunk | None:
        key = (worker, path, offset)
        if key not in self._waits or self._waits[key].task.done():
            self._waits[key] = _Wait(asyncio.create_task(worker.follow(path, offset)))
        wait = self._waits[key]
        wait.viewers += 1
        ending = asyncio.create_task(finished.wait())
        try:
            await asyncio.wait([wait.task, ending], return_when=asyncio.FIRST_COMPLETED)
            if not wait.task.done():
                await asyncio.wait([wait.task], timeout=SETTLING_TIME)
            if wait.task.done():
                return wait.task.result()
        finally:
            ending.cancel()
            wait.viewers -= 1
            if not wait.viewers:
                wait.task.cancel()
                if self._waits.get(key) is wait:
                    del self._waits[key]
        return await _last_look(worker, path, offset)


async def _last_look(worker: Worker, path: str, offset: int) -> Chunk | None:
    """The worker looks at a quiet file only now and then, so silence alone proves nothing."""
    chunk = await worker.read(path, offset)
    return chunk if chunk.size != offset else None
