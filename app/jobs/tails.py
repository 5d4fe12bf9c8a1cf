"""The end of each finished log, kept here so that it outlives the cluster's purge."""

import zlib

from sqlmodel import Session, delete, select

from app.jobs.models import KeptLog, Run
from app.remote.client import Chunk, Worker

KEPT = 256 * 1024


async def fetch(worker: Worker, path: str) -> Chunk:
    first = chunk = await worker.read(path, -KEPT)
    data = chunk.data
    while chunk.data and chunk.end < first.size:
        chunk = await worker.read(path, chunk.end, first.size - chunk.end)
        data += chunk.data
    return Chunk(first.offset, data, first.offset + len(data))


def keep(session: Session, run: Run, stream: str, tail: Chunk) -> None:
    session.exec(delete(KeptLog).filter_by(run_id=run.id, stream=stream))
    compressed = zlib.compress(tail.data)
    session.add(KeptLog(run_id=run.id, stream=stream, size=tail.size, compressed=compressed))


def kept(session: Session, run: Run, stream: str) -> Chunk | None:
    if not (log := session.exec(select(KeptLog).filter_by(run_id=run.id, stream=stream)).first()):
        return None
    data = zlib.decompress(log.compressed)
    return Chunk(log.size - len(data), data, log.size)
