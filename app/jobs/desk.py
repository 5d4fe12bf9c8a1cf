"""What a member can do with jobs. Pages and the API both come here."""

import asyncio
from collections.abc import Sequence
from typing import Annotated

from sqlmodel import Session, and_, select

from app.accounts.models import Person
from app.clusters.links import Links
from app.clusters.models import Connection
from app.clusters.profiles import Profiles
from app.db import Database
from app.errors import Conflict
from app.jobs import records
from app.jobs.drafts import Draft
from app.jobs.models import Job
from app.jobs.pace import AFTER_HINT
from app.jobs.submission import Submissions
from app.jobs.tracker import Tracker
from app.remote.errors import RemoteError
from app.web.changes import Changes
from app.web.services import service

# Long enough for the scheduler to have a reason why the job waits. A start mark cuts it short.
AFTER_SUBMISSION = 1.0


class Desk:
    def __init__(self, db: Database, links: Links, profiles: Profiles, changes: Changes) -> None:
        self._db = db
        self._links = links
        self._profiles = profiles
        self._changes = changes
        self._submissions = Submissions(db, links, profiles)
        self._trackers: dict[int, Tracker] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        links.on_connect.append(self.track)

    async def start(self) -> None:
        for connection in await self._db.read(_connections_with_jobs):
            self.track(connection)

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def track(self, connection: Connection) -> Tracker:
        if connection.id not in self._trackers:
            link = self._links.of(connection)
            tracker = Tracker(link, self._db, self._profiles, self._submissions, self._changes)
            self._trackers[connection.id] = tracker
            self._tasks.add(task := asyncio.create_task(tracker.run()))
            task.add_done_callback(self._tasks.discard)
            task.add_done_callback(lambda _: self._trackers.pop(connection.id))
        self._trackers[connection.id].wake()
        return self._trackers[connection.id]

    async def submit(self, person: Person, draft: Draft, idempotency_key: str | None = None) -> Job:
        job = await self._submissions.submit(person, draft, idempotency_key)
        if draft.seat.connection:
            self.track(draft.seat.connection).pace.member_acted(AFTER_SUBMISSION)
        self._changes.announce(person.id)
        return job

    async def cancel(self, person: Person, job_id: int) -> Job:
        """Ask the scheduler to end the job. Its state changes once the scheduler confirms."""
        own = await self._db.read(records.own_job, person, job_id)
        if own.job.state.final:
            return own.job
        if not own.job.scheduler_id:
            raise Conflict("The scheduler has not confirmed this job, so it cannot be cancelled.")
        if not own.job.tracked:
            raise Conflict("The scheduler has forgotten this job, and its id may be another's now.")
        connection, cluster = own.connection(), own.seat.cluster
        target = self._profiles.target(cluster, connection)
        worker = await self._links.of(connection).worker()
        result = await worker.run(
            self._profiles.scheduler(cluster).cancel(target, own.job.scheduler_id)
        )
        if not result.ok:
            raise RemoteError(f"The job was not cancelled. {result.complaint}")
        job = await self._db.write(_record_cancel, job_id)
        self.track(connection).pace.member_acted(AFTER_HINT)
        self._changes.announce(person.id)
        return job


def _connections_with_jobs(session: Session) -> Sequence[Connection]:
    same = and_(Job.owner_id == Connection.person_id, Job.cluster_id == Connection.cluster_id)
    has_jobs = select(Job.id).where(same).filter_by(tracked=True).exists()
    return session.exec(select(Connection).where(has_jobs)).all()


def _record_cancel(session: Session, job_id: int) -> Job:
    job = session.get_one(Job, job_id)
    job.cancel_requested = True
    return job


JobDesk = Annotated[Desk, service(Desk)]
