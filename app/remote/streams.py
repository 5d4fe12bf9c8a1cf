"""Transfers through the worker, a few pieces at a time, so that memory stays flat."""

import asyncio
import contextlib
import itertools
import secrets
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterable
from typing import Any, Self

from app.errors import BatchdeckError
from app.remote.client import Worker
from app.remote.errors import RemoteError
from app.remote.files import SLOW
from app.remote.pace import IN_FLIGHT, Pace


class Stream:
    """A file or an archive that is open on the cluster. Leaving its context closes it."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._id = secrets.token_hex(8)
        self._turns = itertools.count(1)  # Opening takes the first.
        self._ahead: deque[asyncio.Task[bytes]] = deque()

    async def __aenter__(self) -> Self:
        self._worker.streams.add(self._id)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._worker.streams.discard(self._id)
        for task in self._ahead:
            if not task.cancel() and not task.cancelled():
                task.exception()  # The first failure has been reported.
        with contextlib.suppress(BatchdeckError):  # A lost link has closed it.
            await asyncio.shield(self._worker.ask("close_stream", stream=self._id))

    async def open(self, kind: str, **details: Any) -> dict[str, Any]:
        header, _ = await self._worker.ask("open_stream", stream=self._id, kind=kind, **details)
        return header

    async def read(self, start: int = 0, end: int | None = None) -> AsyncGenerator[bytes]:
        """The bytes up to `end`, or for an archive until there are no more."""
        pace = self._worker.down
        while True:
            while len(self._ahead) < IN_FLIGHT and (end is None or start < end):
                length = pace.piece if end is None else min(pace.piece, end - start)
                self._request(pace, length, "pull", offset=start, length=length)
                start += length
            if not self._ahead or not (data := await self._ahead.popleft()):
                return
            yield data

    async def write(self, chunks: AsyncIterable[bytes]) -> None:
        pace, waiting = self._worker.up, bytearray()
        async for chunk in chunks:
            waiting += chunk
            while len(waiting) >= (size := pace.piece):
                self._request(pace, size, "push", bytes(memoryview(waiting)[:size]))
                del waiting[:size]
                if len(self._ahead) > IN_FLIGHT:
                    await self._ahead.popleft()
        if waiting:
            self._request(pace, len(waiting), "push", bytes(waiting))
        while self._ahead:
            await self._ahead.popleft()

    async def finish(self) -> str:
        """Give an upload its name. Returns the new file's version."""
        turn = next(self._turns)
        header, _ = await self._worker.ask("finish", patience=SLOW, stream=self._id, turn=turn)
        return str(header["version"])

    def _request(self, pace: Pace, size: int, op: str, body: bytes = b"", **details: int) -> None:
        turn = next(self._turns)

        async def exchange() -> bytes:
            async with pace.slot(size, self._worker.round_trip):
                _, data = await self._worker.ask(
                    op, body, patience=SLOW, stream=self._id, turn=turn, **details
                )
            if len(data) > size:  # Or a member's own `python3` could fill the portal's memory.
                raise RemoteError("The cluster sent more than was asked for.")
            return data

        self._ahead.append(asyncio.create_task(exchange()))
