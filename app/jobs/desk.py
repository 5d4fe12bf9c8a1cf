"""What a member can do with jobs. Pages and the API both come here."""

import asyncio
from collections.abc import Coroutine, Sequence
from typing import Annotated

from sqlmodel import Session, and_, select

from app.accounts import job_secrets
from app.accounts.models import Person
from app.clusters import connections
from app.clusters.links import Links
from app.clusters.models import Connection
from app.clusters.profiles import Profiles
from app.db import Database, now
from app.errors import BatchdeckError, Conflict
from app.jobs import code, records
from app.jobs.drafts import Draft
from app.jobs.models import Job
from app.jobs.pace import AFTER_HINT
from app.jobs.submission import Submissions
from app.jobs.tracker import Tracker
from app.remote.errors import RemoteError
from app.schedulers.base import Selection
from app.vault import Vault
from app.web.changes import Changes
from app.web.services import service

# Long enough for the scheduler to have a reason why the job waits. A start mark cuts it short.
AFTER_SUBMISSION = 1.0


class Desk:
    def __init__(
        self, db: Database, vault: Vault, links: Links, profiles: Profiles, changes: Changes
    ) -> None:
        self._db = db
        self._links = links
        self._profiles = profiles
        self._changes = changes
        self._submissions = Submissions(db, vault, links, profiles)
        self._trackers: dict[int, tuple[Tracker, asyncio.Task[None]]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        links.on_login.append(lambda seat: self.track(seat.usable()))
        links.on_disconnect.append(self._stop_tracking)

    async def start(self) -> None:
        for connection in await self._db.read(_connections_with_jobs):
            self.track(connection)

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def track(self, connection: Connection) -> Tracker:
        tracker, task = self._trackers.get(connection.id, (None, None))
        if not tracker or not task or task.done():
            link = self._links.of(connection)
            tracker = Tracker(link, self._db, self._profiles, self._submissions, self._changes)
            self._trackers[connection.id] = tracker, self._in_background(tracker.run())
        tracker.wake()
        return tracker

    async def submit(self, person: Person, draft: Draft, idempotency_key: str | None = None) -> Job:
        asked_at = now()
        job = await self._submissions.submit(person, draft, idempotency_key)
        if job.created_at >= asked_at:
            self.track(draft.seat.usable()).pace.member_acted(AFTER_SUBMISSION)
            if draft.batch.folder.rstrip("/") not in ("~", draft.target.home):
                self._in_background(self._record_commit(draft, job))
            self._changes.announce(person.id)
        return job

    async def cancel(self, person: Person, job_id: int, *, at_once: bool = False) -> Job:
        """Ask for the job's end, after it has saved its results. Its state follows in time."""
        own = await self._db.read(records.own_job, person, job_id)
        if own.job.state.final:
            return own.job
        if not own.job.scheduler_id:
            raise Conflict("The scheduler has not confirmed this job, so it cannot be cancelled.")
        if not own.job.tracked:
            raise Conflict("The scheduler has forgotten this job, and its id may be another's now.")
        connection, cluster = own.connection(), own.seat.cluster
        target = self._profiles.target(cluster, connection)
        scheduler = self._profiles.scheduler(cluster)
        worker = await self._links.of(connection).worker()
        gently = bool(own.job.results) and not at_once
        for command in scheduler.cancel(target, [Selection(own.job.scheduler_id)], gently=gently):
            if not (result := await worker.run(command)).ok:
                raise RemoteError(f"The job was not cancelled. {result.complaint}")
        job = await self._db.write(_record_cancel, job_id)
        self.track(connection).pace.member_acted(AFTER_HINT)
        self._changes.announce(person.id)
        return job

    async def delete_secret(self, person: Person, name: str) -> list[str]:
        """Delete it here and on each cluster. Returns the clusters where that failed."""
        await self._db.write(job_secrets.remove, person, name)
        left_on = []
        for seat in await self._db.read(connections.seats_of, person):
            if seat.connection and seat.is_set_up:
                path = self._profiles.target(seat.cluster, seat.connection).folder("secrets", name)
                try:
                    await (await self._links.of(seat.connection).worker()).remove([path])
                except BatchdeckError:
                    left_on.append(seat.cluster.name)
        return left_on

    async def _record_commit(self, draft: Draft, job: Job) -> None:
        """After the submission, since git can take seconds on a shared file system."""
        worker = await self._links.of(draft.seat.usable()).ready()
        await code.record_commit(self._db, worker, job.id, draft.batch.folder)
        self._changes.announce(job.owner_id)

    def _stop_tracking(self, connection: Connection) -> None:
        if connection.id in self._trackers:
            self._trackers.pop(connection.id)[1].cancel()

    def _in_background(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task


def _connections_with_jobs(session: Session) -> Sequence[Connection]:
    same = and_(Job.owner_id == Connection.person_id, Job.cluster_id == Connection.cluster_id)
    has_jobs = select(Job.id).where(same).filter_by(tracked=True).exists()
    return session.exec(select(Connection).where(has_jobs)).all()


def _record_cancel(session: Session, job_id: int) -> Job:
    job = session.get_one(Job, job_id)
    job.cancel_requested = True
    return job


JobDesk = Annotated[Desk, service(Desk)]
