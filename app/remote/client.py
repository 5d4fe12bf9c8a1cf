"""The portal's end of the channel to a worker."""

import asyncio
import contextlib
import itertools
import json
import struct
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import asyncssh

from app.remote.commands import Command, NotSent, Parcel, Result
from app.remote.errors import AnswerTooLong, RemoteError, Unreachable, failure
from app.remote.pace import Pace

LENGTHS = struct.Struct(">II")
# A member can make their worker say anything, so each reply has a bound.
LONGEST_HEADER = 8 * 2**20
USUAL_BODY = 2**20
LONGEST_LISTING = 16 * 2**20
HEARTBEAT = 10.0
LONGEST_SILENCE = 35.0
PATIENCE = 30.0

# Four pieces in flight fill a fast line, yet keep logs and commands prompt on a slow one.
PIECE = 128 * 1024
PIECES_IN_FLIGHT = 4
FOLLOWED_PIECE = 32 * 1024

Reply = tuple[dict[str, Any], bytes]
_NONSENSE = (ValueError, KeyError, TypeError, AttributeError, RecursionError)


class Reader(Protocol):
    async def read(self, n: int) -> bytes: ...
    async def readexactly(self, n: int) -> bytes: ...


class Writer(Protocol):
    def write(self, data: bytes) -> None: ...


@dataclass(frozen=True)
class Chunk:
    offset: int
    data: bytes
    size: int  # Of the whole file.

    @property
    def end(self) -> int:
        return self.offset + len(self.data)

    def between(self, start: int, end: int) -> Chunk:
        """As much as it holds of the file from `start` to `end`."""
        start, end = (min(max(at - self.offset, 0), len(self.data)) for at in (start, end))
        return Chunk(self.offset + start, self.data[start:end], self.size)


@dataclass(frozen=True)
class Identity:
    user: str
    home: str
    variables: dict[str, str]


class Worker:
    """Sends requests concurrently. Once the channel is lost, each raises `Unreachable`."""

    def __init__(self, reader: Reader, writer: Writer, hang_up: Callable[[], None]) -> None:
        self._reader = reader
        self._writer = writer
        self._hang_up = hang_up
        self._ids = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Reply]] = {}
        self._owed: dict[int, int] = {}  # The longest body for each reply, even if unwanted now.
        self._heard_at = time.monotonic()
        self._pieces = asyncio.Semaphore(PIECES_IN_FLIGHT)
        self._tasks = [asyncio.create_task(self._listen()), asyncio.create_task(self._beat())]
        self.closed = asyncio.Event()
        self.streams: set[str] = set()
        self.up, self.down = Pace(), Pace()
        self.round_trip = PATIENCE  # The quickest answer so far.

    @property
    def busy(self) -> bool:
        return bool(self._waiting or self.streams)

    async def hello(self, variables: Sequence[str]) -> Identity:
        header, _ = await self.ask("hello", variables=variables)
        return Identity(**header)

    async def run(self, command: Command, stdin: str = "") -> Result:
        header, stdout = await self.ask(
            "run",
            stdin.encode(),
            patience=command.timeout + PATIENCE,
            longest=command.limit + USUAL_BODY,
            command=vars(command),
        )
        return Result(stdout=stdout.decode(errors="replace"), **header)

    async def output_of(self, command: Command) -> str:
        if not (result := await self.run(command)).ok:
            raise (AnswerTooLong if result.cut == "limit" else RemoteError)(result.complaint)
        return result.stdout

    async def read(self, path: str, offset: int = 0, length: int = PIECE) -> Chunk:
        """Up to one piece of a file. A negative offset counts from its end."""
        async with self._pieces:
            header, data = await self.ask(
                "read", path=path, offset=offset, length=min(length, PIECE)
            )
        return Chunk(data=data, **header)

    async def read_whole(self, path: str, limit: int) -> bytes:
        data = b""
        while True:
            chunk = await self.read(path, len(data))
            if chunk.size > limit:
                raise RemoteError(f"{path} is larger than the limit of {limit:,} bytes.")
            data += chunk.data
            if chunk.end >= chunk.size or not chunk.data:
                return data

    async def follow(self, path: str, offset: int, overlap: int = 0) -> Chunk:
        """Wait until the file exists and has grown past `offset`, or shrunk below it.

        The answer starts `overlap` bytes before `offset`.
        """
        header, data = await self.ask(
            "follow",
            patience=None,
            path=path,
            offset=offset - overlap,
            length=FOLLOWED_PIECE,
            size=offset,
        )
        return Chunk(data=data, **header)

    async def write(self, path: str, data: bytes) -> None:
        await self.ask("write", data, path=path)

    async def make_folders(self, paths: Sequence[str], mode: int = 0o777) -> None:
        await self.ask("make_folders", paths=paths, mode=mode)

    async def remove(self, paths: Sequence[str]) -> None:
        await self.ask("remove", paths=paths)

    async def names_in(self, folder: str) -> set[str]:
        return await self._names(folder, None, PATIENCE)

    async def watch(self, folder: str, seen: Collection[str]) -> set[str]:
        """The folder's names, once there is one that is not among `seen`."""
        return await self._names(folder, list(seen), None)

    async def _names(self, folder: str, seen: list[str] | None, patience: float | None) -> set[str]:
        _, names = await self.ask(
            "watch", patience=patience, longest=LONGEST_LISTING, folder=folder, seen=seen
        )
        return set(names.decode(errors="replace").split("/")) - {""}

    async def submit(self, parcel: Parcel, command: Command | None) -> Result | NotSent | None:
        """Submit at most once, however often it is called. None means that the outcome is open."""
        header, _ = await self.ask(
            "submit",
            parcel.script.encode(),
            patience=PATIENCE + (command.timeout if command else 0),
            folder=parcel.folder,
            folders=parcel.folders,
            files=parcel.files,
            requires=parcel.requires,
            command=command and vars(command),
        )
        if (receipt := header["receipt"]) is None:
            return None
        return NotSent(receipt["not_sent"]) if "not_sent" in receipt else Result(**receipt)

    def close(self) -> None:
        if self.closed.is_set():
            return
        self.closed.set()
        for task in self._tasks:
            task.cancel()
        for reply in self._waiting.values():
            if not reply.done():
                reply.set_exception(Unreachable("The connection to the cluster was lost."))
        self._hang_up()

    async def ask(
        self,
        op: str,
        body: bytes = b"",
        *,
        patience: float | None = PATIENCE,
        longest: int = USUAL_BODY,
        **arguments: object,
    ) -> Reply:
        if self.closed.is_set():
            raise Unreachable("The connection to the cluster was lost.")
        number, sent = next(self._ids), time.monotonic()
        reply = self._waiting[number] = asyncio.get_running_loop().create_future()
        self._owed[number] = longest
        try:
            room = LONGEST_HEADER, longest
            self._send({"id": number, "op": op, "room": room, **arguments}, body)
            async with asyncio.timeout(patience):
                header, data = await reply
        except TimeoutError:
            raise Unreachable("The cluster did not answer in time.") from None
        finally:
            del self._waiting[number]
            if reply.cancelled():
                self._send({"id": number, "op": "cancel"})
        self.round_trip = min(self.round_trip, time.monotonic() - sent)
        if "error" in header:
            raise failure(header["error"], header["code"])
        return header, data

    def _send(self, header: dict[str, object], body: bytes = b"") -> None:
        if self.closed.is_set():
            return
        encoded = json.dumps(header).encode()
        try:
            self._writer.write(LENGTHS.pack(len(encoded), len(body)) + encoded + body)
        except OSError:
            self.close()

    async def _listen(self) -> None:
        try:
            with contextlib.suppress(EOFError, OSError, asyncssh.Error, *_NONSENSE):
                while True:
                    await self._receive()
        finally:
            self.close()

    async def _receive(self) -> None:
        header_length, body_length = LENGTHS.unpack(await self._reader.readexactly(LENGTHS.size))
        if header_length > LONGEST_HEADER:
            raise ValueError("header too long")
        header = json.loads(await self._reader.readexactly(header_length))
        if body_length > self._owed.pop(number := header.pop("id")):
            raise ValueError("body too long")
        body = await self._reader.readexactly(body_length)
        self._heard_at = time.monotonic()
        if (reply := self._waiting.get(number)) and not reply.done():
            reply.set_result((header, body))

    async def _beat(self) -> None:
        """Tell the worker that we are still here, and notice when it no longer is."""
        while time.monotonic() - self._heard_at < LONGEST_SILENCE:
            await asyncio.sleep(HEARTBEAT)
            with contextlib.suppress(Unreachable):
                await self.ask("ping", patience=HEARTBEAT)
        self.close()
