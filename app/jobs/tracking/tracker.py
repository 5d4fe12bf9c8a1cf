"""Following one member's jobs on one cluster, with as few questions as will do."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable
from datetime import timedelta

from sqlmodel import Session

from app.clusters import connections
from app.clusters.connections import NotConnected, Seat
from app.clusters.link import Link
from app.clusters.models import Connection
from app.clusters.profiles import Profiles
from app.db import Database, now
from app.jobs.intake import Share
from app.jobs.models import Job
from app.jobs.submission import Submissions
from app.jobs.tracking import reconciling
from app.jobs.tracking.asking import Round
from app.jobs.tracking.looking_up import look_up
from app.jobs.tracking.marks import Marks, is_of_a_task
from app.jobs.tracking.pace import Pace
from app.jobs.tracking.past import QUEUE_FORGETS_AFTER, Past
from app.jobs.tracking.reconciling import Answers
from app.jobs.tracking.room import Room
from app.jobs.tracking.tracked import Index, Tracked, index, load_tracked
from app.remote.errors import RemoteError, Unreachable
from app.schedulers.reports import State, Usage
from app.spec.arrays import parse_tasks

log = logging.getLogger(__name__)

IDS_PER_QUERY = 5000
RUNS_PER_READING = 20  # Each costs a call to its nodes.
ACCOUNTING_LAG = 2.5
MEASURE_EVERY = 70.0
IDLE = 1800.0  # With no job to follow and nobody looking.
FIRST_MOMENTS = 120.0
SHORT_WAIT = timedelta(seconds=30)


class Tracker:
    def __init__(
        self,
        link: Link,
        db: Database,
        share: Share,
        profiles: Profiles,
        submissions: Submissions,
        past: Past,
        after_round: Callable[[], None],
    ) -> None:
        self.pace = Pace()
        self._link = link
        self._db = db
        self._share = share
        self._profiles = profiles
        self._submissions = submissions
        self._past = past
        self._after_round = after_round
        self._marks: set[str] = set()
        self._watching: asyncio.Task[None] | None = None
        self._viewed: set[int] = set()
        self._next_reading = self._next_look_up = 0.0

    def watch_usage(self, job: Job) -> None:
        """Ask what the job has used so far. This costs a command, so it is only for its viewers."""
        self._viewed.add(job.id)
        if time.monotonic() > self._next_reading and self.pace.has_spare:
            self.pace.no_later_than(0)

    def expect_marks(self) -> None:
        if not self._watching or self._watching.done():
            self._watching = asyncio.create_task(self._watch_marks())

    async def run(self) -> None:
        try:
            with contextlib.suppress(NotConnected):
                while True:
                    await self.pace.turn()
                    await self._take_turn()
        finally:
            self._stop_watching()
            self._past.stop()

    async def _take_turn(self) -> None:
        await self._share.turn()
        worker = await self._link.ready()
        seat = await self._db.read(connections.seat_of, self._link.connection_id)
        assert seat.connection
        target = self._profiles.target(seat.cluster, seat.connection)
        asking = Round(worker, seat.connection, self._profiles.scheduler(seat.cluster), target)
        # If the round fails, a change counts as expected, so that the next comes soon.
        of_jobs, of_tasks, measure_soon, rest = True, False, False, 0.0
        try:
            tracked = [one for one in await self._poll(asking, seat) if one.job.tracked]
            stretch = self._past.next_stretch(seat.connection)
            if stretch and not any(one.job.state is State.SUBMITTING for one in tracked):
                self._after_round()
                await self._past.fetch(asking, *stretch)
            marks, active = Marks(self._marks), [one for one in tracked if not one.job.is_over]
            changing = [one.job for one in active if _about_to_change(one, marks)]
            of_jobs = any(not job.array or job.cancel_requested for job in changing)
            of_tasks = any(job.array for job in changing)
            measure_soon = any(map(_is_ready_for_accounting, tracked))
            if not tracked and not stretch and not self._past.is_storing:
                # Without accounting, only the queue ever tells of a job from a shell.
                rest = IDLE if seat.connection.has_accounting else QUEUE_FORGETS_AFTER.seconds
            if active:
                self.expect_marks()
            else:
                self._stop_watching()
        except Unreachable:
            pass  # The link tells the member.
        except RemoteError as error:
            await self._db.write(_record_check, self._link.connection_id, error.message[:300])
        except Exception:
            log.exception("Tracking failed for connection %s", self._link.connection_id)
        self.pace.asked(asking.commands, of_jobs=of_jobs, of_tasks=of_tasks, rest=rest)
        if measure_soon:
            self.pace.when_spare(ACCOUNTING_LAG)
        self._after_round()

    async def _poll(self, asking: Round, seat: Seat) -> list[Tracked]:
        worker, connection, target = asking.worker, asking.connection, asking.target
        answers, problem = await self._ask(asking, seat)
        # Read after the answers, so that a job that they call ended has left all its marks.
        answers.marks = marks = Marks(await worker.names_in(target.folder("marks")))
        tracked = await self._share.write(_apply, connection, answers, problem)

        spent = [
            target.folder("marks", name)
            for one in tracked
            if not (one.job.from_shell and one.job.marker)  # Another portal needs these.
            for task in one.ended_tasks() & marks.started_tasks(one.job)
            for name in marks.names(one.job, task)
        ]
        if spent:
            await worker.remove(spent)
        return tracked

    async def _ask(self, asking: Round, seat: Seat) -> tuple[Answers, str | None]:
        """With accounting's complaint, if it has one."""
        tracked = await self._db.read(_followed, asking.connection)
        if unsettled := [one.job for one in tracked if not one.job.scheduler_id]:
            for job in unsettled:
                await self._submissions.settle(asking.worker, seat, job)
            tracked = await self._db.read(_followed, asking.connection)
        tracked = [one for one in tracked if not self._submissions.is_under_way(one.job)]

        queue = await asking.ask(asking.scheduler.queue(asking.target))
        answers = Answers(frozenset(one.job.id for one in tracked), queue)
        listed = index(queue)
        # Figures can take seconds to come, and a start or an end should not wait for them.
        has_news = any(one.has_moved_on(listed) for one in tracked)
        wanted = self._to_look_up(tracked, listed, only_if_due=has_news)
        problem = await look_up(asking, wanted, answers)
        if not has_news:
            answers.usage = await self._read_usage(asking, tracked)
        return answers, problem

    def _to_look_up(
        self, tracked: list[Tracked], queue: Index, *, only_if_due: bool
    ) -> list[Tracked]:
        wanted = {one.job.id: one for one in tracked if one.has_gaps(queue)}
        is_due = time.monotonic() > self._next_look_up
        may_hurry = self.pace.has_spare and not only_if_due
        for one in tracked:
            if (is_due and one.awaits_accounting) or (may_hurry and _is_ready_for_accounting(one)):
                wanted[one.job.id] = one
                self._next_look_up = time.monotonic() + MEASURE_EVERY
        return list(wanted.values())[:IDS_PER_QUERY]

    async def _read_usage(self, asking: Round, tracked: list[Tracked]) -> dict[int, Usage]:
        if time.monotonic() < self._next_reading or not self._viewed:
            return {}
        viewed, self._viewed = self._viewed, set()
        self._next_reading = time.monotonic() + MEASURE_EVERY
        running = [
            (run.id, run.own_id, f"{one.job.scheduler_id}_{run.task}")
            for one in tracked
            if one.job.id in viewed
            for run in one.runs
            if run.state is State.RUNNING and run.own_id
        ][:RUNS_PER_READING]
        query = running and asking.scheduler.usage(asking.target, [own for _, own, _ in running])
        found: dict[str, Usage] = {}
        with contextlib.suppress(RemoteError):  # Some sites gather nothing.
            found = await asking.ask(query) if query else {}
        return {
            run_id: usage
            for run_id, own_id, task_id in running
            if (usage := found.get(task_id) or found.get(own_id))
        }

    async def _watch_marks(self) -> None:
        while True:
            try:
                worker = await self._link.ready()
                folder = await self._folder_of_marks()
                while True:
                    seen, self._marks = self._marks, await worker.watch(folder, self._marks)
                    self.pace.hint(of_tasks=all(map(is_of_a_task, self._marks - seen)))
            except Unreachable:
                self.pace.hint()
            except RemoteError, NotConnected:
                return  # Tracking goes on without hints.

    async def _folder_of_marks(self) -> str:
        """Apart, so that the seat is not held for as long as the watch lasts."""
        seat = await self._db.read(connections.seat_of, self._link.connection_id)
        return self._profiles.target(seat.cluster, seat.connection).folder("marks")

    def _stop_watching(self) -> None:
        if self._watching:
            self._watching.cancel()
            self._watching = None


def _is_ready_for_accounting(one: Tracked) -> bool:
    """A job's page should soon have its figures. A running array's can wait."""
    is_recent = now() - (one.job.ended_at or one.job.created_at) < timedelta(minutes=1)
    return one.awaits_accounting and is_recent and (one.job.state.final or one.job.from_shell)


def _about_to_change(one: Tracked, marks: Marks) -> bool:
    job, latest = one.job, one.latest_runs()
    if job.cancel_requested or job.missing_since or not job.scheduler_state:
        return True
    # Nothing announces the start of a script without marks, and many wait only for moments.
    may_start_unseen = job.is_verbatim and now() - job.created_at < SHORT_WAIT
    if job.state is State.PENDING and (may_start_unseen or not job.reason):
        return True
    started, cancelled = marks.started_tasks(job), set(parse_tasks(job.cancelled_tasks))
    for task in (started | latest.keys()) - one.ended_tasks():
        run = latest.get(task)
        if task in cancelled or marks.exit_code(job, task) is not None:
            return True
        if run and run.state is State.RUNNING:
            # Nothing announces the end of a script without marks, and many fail at once.
            if task not in started and not job.from_shell and (run.seconds or 0) < FIRST_MOMENTS:
                return True
        elif task in started:
            return True
    return False


def _followed(session: Session, connection: Connection) -> list[Tracked]:
    return load_tracked(session, Room.of(session, connection).followed)


def _apply(
    session: Session, connection: Connection, answers: Answers, problem: str | None
) -> list[Tracked]:
    if stored := _record_check(session, connection.id, problem):
        stored.has_accounting = connection.has_accounting
    return reconciling.reconcile(session, connection, answers)


def _record_check(session: Session, connection_id: int, problem: str | None) -> Connection | None:
    if connection := session.get(Connection, connection_id):
        connection.scheduler_problem = problem
        if not problem:
            connection.checked_at = now()
    return connection
