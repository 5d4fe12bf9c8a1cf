"""Following one member's jobs on one cluster, with as few questions as will do."""

import asyncio
import contextlib
import logging
from typing import TypeVar

from sqlmodel import Session

from app.clusters import connections
from app.clusters.connections import NotConnected, Seat
from app.clusters.link import Link
from app.clusters.models import Connection
from app.clusters.profiles import Profiles
from app.db import Database, now
from app.jobs import reconciling
from app.jobs.marks import Marks
from app.jobs.pace import Pace
from app.jobs.reconciling import Answers, Tracked
from app.jobs.submission import Submissions
from app.remote.client import Worker
from app.remote.errors import RemoteError, RemoteFileMissing, Unreachable
from app.schedulers.base import Query
from app.schedulers.reports import Report, State
from app.web.changes import Changes

log = logging.getLogger(__name__)

T = TypeVar("T")

IDS_PER_QUERY = 5000


class Tracker:
    def __init__(
        self, link: Link, db: Database, profiles: Profiles, sent: Submissions, changes: Changes
    ) -> None:
        self.pace = Pace()
        self._link = link
        self._db = db
        self._profiles = profiles
        self._submissions = sent
        self._changes = changes
        self._marks: set[str] = set()
        self._commands = 0
        self._has_work = asyncio.Event()

    def wake(self) -> None:
        self._has_work.set()

    async def run(self) -> None:
        with contextlib.suppress(NotConnected):
            while True:
                await self._has_work.wait()
                self._has_work.clear()
                if await self._db.read(self._load):
                    await self._track_until_all_ended()

    def _load(self, session: Session) -> list[Tracked]:
        seat = connections.seat_of(session, self._link.connection_id)
        assert seat.connection
        return reconciling.load_tracked(session, seat.connection)

    async def _track_until_all_ended(self) -> None:
        watching = asyncio.create_task(self._watch_marks())
        try:
            while await self._take_turn():
                pass
        finally:
            watching.cancel()

    async def _take_turn(self) -> bool:
        """Ask once, when it is time. False when there is nothing left to ask about."""
        await self.pace.turn()
        self._commands, expecting, work_left = 0, True, True
        try:
            tracked = await self._poll(await self._link.ready())
            marks = Marks(self._marks)
            work_left = any(one.job.tracked for one in tracked)
            expecting = any(one.job.tracked and _about_to_change(one, marks) for one in tracked)
        except Unreachable:
            pass  # The link tells the member.
        except RemoteError as error:
            await self._db.write(_record_check, self._link.connection_id, error.message[:300])
        except NotConnected:
            raise
        except Exception:
            log.exception("Tracking failed for connection %s", self._link.connection_id)
        self.pace.asked(self._commands, expecting=expecting)
        self._changes.announce(self._link.person_id)
        return work_left

    async def _poll(self, worker: Worker) -> list[Tracked]:
        seat = await self._db.read(connections.seat_of, self._link.connection_id)
        tracked = await self._db.read(self._load)
        if unsettled := [one.job for one in tracked if not one.job.scheduler_id]:
            for job in unsettled:
                await self._submissions.settle(worker, seat, job)
            tracked = await self._db.read(self._load)
        tracked = [one for one in tracked if not self._submissions.is_under_way(one.job)]

        target = self._profiles.target(seat.cluster, seat.connection)
        queue = await self._ask(worker, self._profiles.scheduler(seat.cluster).queue(target))
        listed = reconciling.index(queue)
        with_gaps = [one for one in tracked if one.has_gaps(listed)]
        history, looked_up, problem = await self._look_up(worker, seat, with_gaps)
        # Read after the answers, so that a job that they call ended has left all its marks.
        marks = Marks(await worker.names_in(target.folder("marks")))
        answers = Answers(queue, history, frozenset(one.job.id for one in looked_up), marks)
        asked_about = {one.job.id for one in tracked}
        tracked = await self._db.write(_apply, seat, asked_about, answers, problem)

        spent = [
            target.folder("marks", name)
            for one in tracked
            for task, run in one.latest_runs().items()
            if run.state.final
            for name in marks.names(one.job, task)
        ]
        if spent:
            await worker.remove(spent)
        return tracked

    async def _look_up(
        self, worker: Worker, seat: Seat, wanted: list[Tracked]
    ) -> tuple[list[Report], list[Tracked], str | None]:
        """What accounting says, the jobs about which it has had its say, and its complaint."""
        scheduler = self._profiles.scheduler(seat.cluster)
        target = self._profiles.target(seat.cluster, seat.connection)
        wanted = wanted[:IDS_PER_QUERY]
        reports: list[Report] = []
        try:
            if ids := [one.job.scheduler_id for one in wanted if one.job.scheduler_id]:
                reports += await self._ask(worker, scheduler.history(target, ids))
            if unsure := [one.job.created_at for one in wanted if not one.job.scheduler_id]:
                reports += await self._ask(worker, scheduler.between(target, min(unsure)))
        except RemoteError as error:
            if not isinstance(error, RemoteFileMissing) and not scheduler.keeps_no_history(
                error.message
            ):
                return reports, [], error.message[:300]
        return reports, wanted, None

    async def _ask(self, worker: Worker, query: Query[T]) -> T:
        self._commands += 1
        return await asyncio.to_thread(query.read, await worker.output_of(query.command))

    async def _watch_marks(self) -> None:
        while True:
            try:
                worker = await self._link.ready()
                seat = await self._db.read(connections.seat_of, self._link.connection_id)
                folder = self._profiles.target(seat.cluster, seat.connection).folder("marks")
                while True:
                    self._marks = await worker.watch(folder, self._marks)
                    self.pace.hint()
            except Unreachable:
                self.pace.hint()
            except (RemoteError, NotConnected):
                return  # Tracking goes on without hints.


def _about_to_change(one: Tracked, marks: Marks) -> bool:
    job, latest = one.job, one.latest_runs()
    if job.cancel_requested or job.missing_since or not job.scheduler_state:
        return True
    if job.state is State.PENDING and not job.reason:
        return True
    started = marks.started_tasks(job)
    for task in started | latest.keys():
        run = latest.get(task)
        if run and run.state.final:
            continue
        running = bool(run and run.state is State.RUNNING)
        # A running job without a start mark is a script that leaves none: its end is unannounced.
        if running != (task in started) or marks.exit_code(job, task) is not None:
            return True
    return False


def _apply(
    session: Session, seat: Seat, asked_about: set[int], answers: Answers, problem: str | None
) -> list[Tracked]:
    assert seat.connection
    _record_check(session, seat.connection.id, problem)
    return reconciling.reconcile(session, seat.connection, asked_about, answers)


def _record_check(session: Session, connection_id: int, problem: str | None) -> None:
    if connection := session.get(Connection, connection_id):
        connection.scheduler_problem = problem
        if not problem:
            connection.checked_at = now()
