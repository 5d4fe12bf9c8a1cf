"""Reading a file on a cluster from an offset to its present end."""

from collections.abc import AsyncIterator

from app.remote.client import Chunk, Worker


async def read_on(worker: Worker, path: str, first: Chunk) -> AsyncIterator[bytes]:
    """`first` and what follows it, up to the size that the file had then."""
    chunk = first
    while chunk.data:
        yield chunk.data
        if chunk.end >= first.size:
            return
        chunk = await worker.read(path, chunk.end, first.size - chunk.end)
