"""The two places that a log is read from: its file on the cluster, or a remnant kept here."""

import asyncio
import json
import sys
import tempfile
from dataclasses import dataclass
from typing import Any

from app.errors import Invalid
from app.remote.client import PIECE, Chunk, Worker
from app.remote.commands import Result, scanner
from app.remote.errors import RemoteError


@dataclass(frozen=True)
class RemoteFile:
    worker: Worker
    path: str
    first = 0  # The first offset that can be read.

    async def read(self, offset: int, length: int = PIECE) -> Chunk:
        return await self.worker.read(self.path, offset, length)

    async def scan(self, action: str, **request: object) -> Any:
        return await scan(self.worker, action, path=self.path, **request)


@dataclass(frozen=True)
class Remnant:
    """The end of a log, standing in for a file that cannot be had."""

    kept: Chunk
    reason: str

    @property
    def first(self) -> int:
        return self.kept.offset

    async def read(self, offset: int, length: int = PIECE) -> Chunk:
        start = max(offset if offset >= 0 else self.kept.size + offset, self.first)
        return self.kept.between(start, start + length)

    async def scan(self, action: str, **request: object) -> Any:
        """The scanner's offsets count from `first`. Here too, a pattern gets its own process."""
        with tempfile.NamedTemporaryFile(buffering=0) as copy:
            await asyncio.to_thread(copy.write, self.kept.data)
            pipe = asyncio.subprocess.PIPE
            process = await asyncio.create_subprocess_exec(
                sys.executable, *scanner(action).argv[1:], stdin=pipe, stdout=pipe, stderr=pipe
            )
            out, err = await process.communicate(json.dumps({"path": copy.name} | request).encode())
        return _answer(Result(await process.wait(), out.decode(), err.decode()))


LogFile = RemoteFile | Remnant


async def scan(worker: Worker, action: str, **request: object) -> Any:
    """Call a function of `remote/scanner.py` on the cluster."""
    return _answer(await worker.run(scanner(action), json.dumps(request)))


def _answer(result: Result) -> Any:
    if not result.ok:
        raise RemoteError(f"The log could not be searched. {result.complaint}")
    reply = json.loads(result.stdout)
    if "bad_pattern" in reply:
        raise Invalid(reply["bad_pattern"], field="pattern")
    return reply["answer"]
