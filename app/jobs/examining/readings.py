"""What the files of one run say, and keeping that."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sqlmodel import Session, col, func, select

from app.jobs import tails
from app.jobs.diagnosis import Diagnosis, diagnose
from app.jobs.gpu_use import Series
from app.jobs.models import NO_TASK, GpuTrace, Job, Run
from app.remote.client import Chunk, Worker
from app.remote.errors import RemoteError
from app.schedulers.reports import State
from app.spec.arrays import parse_tasks

MOST_SAMPLES = 64 * 2**20  # Bytes: a month on eight cards.


@dataclass
class Reading:
    run: Run
    logs: dict[str, Chunk] = field(default_factory=dict)
    diagnosis: Diagnosis | None = None
    samples: tuple[int, Series] | None = None  # With how far their file has been read.
    metric: str | None = None

    def diagnose(self, job: Job) -> None:
        if job.session_kind and self.run.state is State.COMPLETED:
            return  # A cell's traceback in the log is no failure of the session.
        texts = {stream: log.data.decode(errors="replace") for stream, log in self.logs.items()}
        here = job.cancel_requested or self.run.task in parse_tasks(job.cancelled_tasks)
        self.diagnosis = diagnose(self.run, texts, cancelled_here=here)
        if found := self.diagnosis:
            found.task = None if self.run.task == NO_TASK else self.run.task
            log = self.logs.get(found.stream or "")
            # Colours, or bytes that are not text, can hide the line.
            if log and (at := log.data.rfind(found.evidence[-1].encode())) >= 0:
                found.offset = log.offset + log.data.rfind(b"\n", 0, at) + 1


async def read_logs(worker: Worker, paths: Mapping[str, str]) -> dict[str, Chunk]:
    logs = {}
    for stream, path in paths.items():
        with contextlib.suppress(RemoteError):
            logs[stream] = await tails.fetch(worker, path)
    return logs


async def read_samples(worker: Worker, path: str, offset: int) -> bytes:
    """The whole lines from `offset` on."""
    data = b""
    with contextlib.suppress(RemoteError):
        while offset + len(data) < MOST_SAMPLES:
            chunk = await worker.read(path, offset + len(data))
            data += chunk.data
            if chunk.end >= chunk.size or not chunk.data:
                break
    return data[: data.rfind(b"\n") + 1]


def traces_of(session: Session, runs: Sequence[Run]) -> dict[int, GpuTrace]:
    query = select(GpuTrace).where(col(GpuTrace.run_id).in_([run.id for run in runs]))
    return {trace.run_id: trace for trace in session.exec(query)}


def store(session: Session, job_id: int, readings: Sequence[Reading]) -> None:
    traces = traces_of(session, [reading.run for reading in readings])
    for reading in readings:
        run = session.get_one(Run, reading.run.id)
        run.metric = reading.metric or run.metric
        for stream, tail in reading.logs.items():
            tails.keep(session, run, stream, tail)
        if reading.samples:
            offset, series = reading.samples
            trace = traces.get(run.id) or GpuTrace(run_id=run.id, series="")
            trace.offset, trace.series = offset, series.model_dump_json()
            session.add(trace)
            total = series.total
            run.gpu_use = None if total.use is None else total.use / 100
            run.gpu_memory, run.idle_gpus = total.memory, series.idle_cards
        if reading.run.is_over and (reading.logs or not run.examined):
            run.examined, run.idle_gpus = True, 0
            run.diagnosis = reading.diagnosis.model_dump() if reading.diagnosis else None
    _sum_up(session, session.get_one(Job, job_id))


def _sum_up(session: Session, job: Job) -> None:
    latest = (col(Run.job_id) == job.id, ~col(Run.superseded))
    job.idle_gpus = session.exec(select(func.sum(Run.idle_gpus)).where(*latest)).one() or 0
    diagnosed = select(Run).where(*latest, col(Run.diagnosis).is_not(None))
    if job.state is not State.CANCELLED:  # One cancelled task says nothing about the array.
        diagnosed = diagnosed.where(Run.state != State.CANCELLED)
    first = session.exec(diagnosed.order_by(col(Run.task)).limit(1)).first()
    job.diagnosis = first.diagnosis if first else None
