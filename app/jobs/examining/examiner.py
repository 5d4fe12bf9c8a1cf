"""Examining one member's jobs on one cluster, in the background. The database is the queue."""

import asyncio
import contextlib
import logging
from collections import defaultdict
from collections.abc import Sequence

from sqlmodel import Session, col, select

from app.clusters import connections
from app.clusters.connections import NotConnected, Seat
from app.clusters.link import Link
from app.clusters.models import Connection
from app.clusters.profiles import Profiles
from app.db import Database, now
from app.errors import Invalid
from app.jobs import metrics, records
from app.jobs.examining import announcing, readings, recovering
from app.jobs.examining.readings import Reading
from app.jobs.gpu_use import Series
from app.jobs.intake import Share
from app.jobs.models import NO_TASK, GpuTrace, Job, Run
from app.jobs.output import Output, TaskView
from app.jobs.records import OwnJob
from app.jobs.tracking.pace import Pace
from app.jobs.tracking.past import QUEUE_FORGETS_AFTER
from app.remote.client import Worker
from app.remote.errors import Unreachable
from app.schedulers.reports import FAILED_STATES, Trail
from app.web.changes import Changes

log = logging.getLogger(__name__)

RUNS_PER_WRITE = 40
SECOND_LOOK_AFTER = 30.0  # A shared file system can show a log's last lines late.


class Examiner:
    def __init__(
        self,
        link: Link,
        db: Database,
        share: Share,
        profiles: Profiles,
        output: Output,
        changes: Changes,
    ) -> None:
        self._link = link
        self._db = db
        self._share = share
        self._profiles = profiles
        self._output = output
        self._changes = changes
        self._has_work = asyncio.Event()
        self._viewed: dict[int, asyncio.Event] = {}
        self._scripts_asked_for: set[int] = set()
        self._second_looks: dict[int, set[int]] = defaultdict(set)  # Runs, by job.

    def wake(self) -> None:
        self._has_work.set()

    def attend(self, job: Job) -> asyncio.Event:
        """Examine a job ahead of the others. The event is set when that is done."""
        self.wake()
        return self._viewed.setdefault(job.id, asyncio.Event())

    async def run(self, pace: Pace) -> None:
        with contextlib.suppress(NotConnected):
            while True:
                await self._has_work.wait()
                self._has_work.clear()
                due = await self._db.read(_due, self._link.connection_id)
                due += self._second_looks.keys() - set(due)
                while due or self._viewed:
                    job_id = next(iter(self._viewed), None) or due.pop()
                    await self._take_on(job_id, pace)

    async def _take_on(self, job_id: int, pace: Pace) -> None:
        worker = await self._link.ready()
        viewed = self._viewed.pop(job_id, None)
        try:
            seat = await self._db.read(connections.seat_of, self._link.connection_id)
            await self._examine(worker, seat, job_id, pace, is_viewed=bool(viewed))
        except Unreachable:
            self.wake()
        except NotConnected:
            raise
        except Exception:
            log.exception("Could not examine job %s", job_id)
        finally:
            if viewed:
                viewed.set()

    async def _examine(
        self, worker: Worker, seat: Seat, job_id: int, pace: Pace, *, is_viewed: bool
    ) -> None:
        job = await self._db.read(Session.get_one, Job, job_id)
        if job.trail is not None:
            await self._recover(worker, OwnJob(job, seat), pace, is_viewed=is_viewed)
        again = self._second_looks.pop(job_id, set())
        job, runs = await self._db.read(_runs_to_read, job_id, again)
        if fresh := {run.id for run in runs if _has_just_ended(run) and not run.examined}:
            asyncio.get_running_loop().call_later(SECOND_LOOK_AFTER, self._look_again, job, fresh)
        for first in range(0, len(runs), RUNS_PER_WRITE):
            batch = runs[first : first + RUNS_PER_WRITE]
            found = await self._read(worker, OwnJob(job, seat), batch)
            await self._share.write(readings.store, job_id, found)
            if spent := [run for run in batch if run.gpus and run.state.final and not job.trail]:
                await worker.remove([self._samples_path(seat, job, run) for run in spent])
        if job.to_examine:
            await self._db.write(_conclude, job, seat)
        if runs or job.to_examine or job.trail is not None:
            self._changes.announce(job.owner_id)

    def _look_again(self, job: Job, run_ids: set[int]) -> None:
        self._second_looks[job.id] |= run_ids
        self.wake()

    async def _recover(self, worker: Worker, own: OwnJob, pace: Pace, *, is_viewed: bool) -> None:
        job, cluster = own.job, own.seat.cluster
        scheduler = self._profiles.scheduler(cluster)
        target = self._profiles.target(cluster, own.seat.connection)
        trail = Trail(**job.trail or {})
        found = recovering.known(await self._db.read(records.source_of, job))
        if not found.script and trail.is_batch is not False:
            found = await recovering.from_file(worker, job, scheduler.retrace(trail))
        command = scheduler.script(target, job.scheduler_id or "") if trail.is_batch else None
        # One command a job is too dear for a long queue, until a job starts or is looked at.
        is_worth_it = is_viewed or (job.started_at and pace.has_spare)
        may_ask = job.id not in self._scripts_asked_for and _is_still_listed(job)
        if command and not found.is_exact and is_worth_it and may_ask:
            self._scripts_asked_for.add(job.id)
            pace.spend()
            if (exact := await recovering.from_scheduler(worker, command)).script:
                found = exact
        await self._share.write(recovering.store, job.id, found, scheduler, target)

    async def _read(self, worker: Worker, own: OwnJob, runs: Sequence[Run]) -> list[Reading]:
        traces = await self._db.read(readings.traces_of, runs)
        found = await asyncio.gather(
            *(self._read_run(worker, own, run, traces.get(run.id)) for run in runs)
        )
        if pattern := own.job.metric_pattern:
            with contextlib.suppress(Invalid):  # It was fine when it was set.
                values = await metrics.read(worker, self._output, own, runs, pattern)
                for reading in found:
                    reading.metric = values.get(reading.run.id)
        return found

    async def _read_run(
        self, worker: Worker, own: OwnJob, run: Run, trace: GpuTrace | None
    ) -> Reading:
        reading, job = Reading(run), own.job
        if run.gpus and run.started_at:
            offset = trace.offset if trace else 0
            path = self._samples_path(own.seat, job, run)
            if data := await readings.read_samples(worker, path, offset):
                series = Series.model_validate_json(trace.series) if trace else Series()
                text = data.decode(errors="replace")
                await asyncio.to_thread(series.read, text, run.started_at.timestamp())
                reading.samples = (offset + len(data), series) if series.cards else None
        if run.is_over:
            if run.started_at and not run.superseded:  # Or else the log is a later attempt's.
                reading.logs = await readings.read_logs(worker, self._log_paths(own, run))
            await asyncio.to_thread(reading.diagnose, job)
        return reading

    def _log_paths(self, own: OwnJob, run: Run) -> dict[str, str]:
        """Errors first, since a cause is likelier there."""
        view = TaskView(own, run.task, run)
        paths = {stream: self._output.path(view, stream) for stream in reversed(view.streams)}
        return {stream: path for stream, path in paths.items() if path}

    def _samples_path(self, seat: Seat, job: Job, run: Run) -> str:
        name = job.scheduler_id if run.task == NO_TASK else f"{job.scheduler_id}_{run.task}"
        return self._profiles.target(seat.cluster, seat.connection).folder("gpu", f"{name}.csv")


def _has_just_ended(run: Run) -> bool:
    return bool(run.started_at and run.ended_at and now() - run.ended_at < QUEUE_FORGETS_AFTER)


def _is_still_listed(job: Job) -> bool:
    return not job.ended_at or now() - job.ended_at < QUEUE_FORGETS_AFTER


def _due(session: Session, connection_id: int) -> list[int]:
    if not (connection := session.get(Connection, connection_id)):
        return []
    # SQLite uses the index only for a comparison.
    due = select(Job.id).where(Job.to_examine == True, *Job.under(connection))  # noqa: E712
    return sorted(session.exec(due))


def _runs_to_read(session: Session, job_id: int, again: set[int]) -> tuple[Job, list[Run]]:
    """Those that failed come first, since someone is waiting to learn why."""
    job = session.get_one(Job, job_id)
    unread = ~col(Run.examined) | col(Run.id).in_(again)
    runs = session.exec(select(Run).where(Run.job_id == job_id, unread))
    wanted = [run for run in runs if run.examined or run.has_files_to_read(job)]
    return job, sorted(wanted, key=lambda run: run.state not in FAILED_STATES)


def _conclude(session: Session, examined: Job, seat: Seat) -> None:
    assert seat.connection
    job = session.get_one(Job, examined.id)
    if job.tasks == examined.tasks:  # Otherwise tracking has found more meanwhile.
        job.to_examine = False
        announcing.announce(session, job, seat.cluster.name, seat.connection.created_at)
