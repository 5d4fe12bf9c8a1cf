"""The background work for each member's connection: a tracker and an examiner."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine, Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated

from sqlmodel import Session, col, select

from app.accounts.models import Person
from app.clusters.connections import Seat
from app.clusters.links import Links
from app.clusters.models import Connection
from app.clusters.profiles import Profiles
from app.db import Database
from app.jobs.examining.examiner import Examiner
from app.jobs.intake import Intake, Share
from app.jobs.output import Output
from app.jobs.records import OwnJob
from app.jobs.submission import Submissions
from app.jobs.tracking.past import Past
from app.jobs.tracking.tracker import Tracker
from app.schedulers.reports import State
from app.settings import Settings
from app.web.changes import Changes
from app.web.services import service
from app.web.traffic import Traffic

DIAGNOSIS_PATIENCE = 2.0


@dataclass(frozen=True)
class _Crew:
    tracker: Tracker
    examiner: Examiner
    past: Past
    task: asyncio.Task[None]


class Following:
    def __init__(
        self,
        settings: Settings,
        db: Database,
        intake: Intake,
        links: Links,
        profiles: Profiles,
        submissions: Submissions,
        output: Output,
        changes: Changes,
        traffic: Traffic,
    ) -> None:
        self._settings = settings
        self._db = db
        self._intake = intake
        self._links = links
        self._profiles = profiles
        self._submissions = submissions
        self._output = output
        self._changes = changes
        self._traffic = traffic
        self._crews: dict[int, _Crew] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._examined_on_view: set[int] = set()
        self.after_round: list[Callable[[Connection], None]] = []
        links.on_login.append(lambda seat: self.tracker(seat.usable()).pace.no_later_than(0))
        links.on_disconnect.append(self._dismiss)

    async def start(self) -> None:
        for connection in await self._db.read(_connections):
            self._crew(connection)

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def tracker(self, connection: Connection) -> Tracker:
        return self._crew(connection).tracker

    def look(self, seats: Iterable[Seat]) -> None:
        """Someone is looking at these members' jobs, so new ones from a shell should show."""
        for seat in seats:
            if seat.connection and seat.is_set_up:
                self.tracker(seat.connection).pace.member_looked()

    async def refresh(self, connection: Connection) -> bool:
        """Wait until the queue and accounting have been asked anew. False if accounting failed."""
        crew = self._crew(connection)
        news = crew.past.want_news()
        crew.tracker.pace.member_acted(0)
        return await news

    def view(self, own: OwnJob) -> asyncio.Event | None:
        """Someone is looking at this job. Any event is set once it has been examined."""
        job, connection = own.job, own.seat.connection
        if not connection or not own.seat.is_set_up or connection.unix_user != job.unix_user:
            return None
        crew = self._crew(connection)
        crew.tracker.pace.member_looked()
        if job.state is State.RUNNING:
            crew.tracker.watch_usage(job)
        is_first_view = job.from_shell and job.id not in self._examined_on_view
        if not is_first_view and not (job.to_examine and job.is_over):
            return None
        self._examined_on_view.add(job.id)
        return crew.examiner.attend(job)

    async def catch_up(self, own: OwnJob) -> bool:
        """Give a job that has just ended a moment to get its diagnosis. True if it needed one."""
        if not (examined := self.view(own)) or not self._links.of(own.connection()).is_open:
            return False
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(DIAGNOSIS_PATIENCE):
                await examined.wait()
        return True

    def in_background(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    def _crew(self, connection: Connection) -> _Crew:
        if (crew := self._crews.get(connection.id)) and not crew.task.done():
            return crew
        link, share = self._links.of(connection), Share(self._db, self._intake, connection)
        examiner = Examiner(link, self._db, share, self._profiles, self._output, self._changes)

        def after_round() -> None:
            examiner.wake()
            for listener in self.after_round:
                listener(connection)
            self._changes.announce(connection.person_id)

        past = Past(self._db, share, self._traffic, self._settings.history_days)
        tracker = Tracker(
            link, self._db, share, self._profiles, self._submissions, past, after_round
        )

        async def work() -> None:
            examining = self.in_background(examiner.run(tracker.pace))
            try:
                await tracker.run()
            finally:
                examining.cancel()

        self._crews[connection.id] = _Crew(tracker, examiner, past, self.in_background(work()))
        return self._crews[connection.id]

    def _dismiss(self, connection_id: int) -> None:
        if crew := self._crews.pop(connection_id, None):
            crew.task.cancel()


def _connections(session: Session) -> Sequence[Connection]:
    query = select(Connection).join(Person).where(Person.active, col(Connection.home).is_not(None))
    return session.exec(query).all()


Tracking = Annotated[Following, service(Following)]
