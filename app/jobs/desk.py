"""What a member can do with jobs. Pages and the API both come here."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Annotated

from sqlmodel import Session, col, select

from app.accounts import job_secrets
from app.accounts.models import Person
from app.clusters import connections
from app.clusters.links import Links
from app.clusters.profiles import Profiles
from app.db import Database, now
from app.errors import BatchdeckError, Conflict, Invalid
from app.jobs import code, metrics, records
from app.jobs.drafts import Draft
from app.jobs.following import Following
from app.jobs.models import Job, Run
from app.jobs.output import Output
from app.jobs.records import OwnJob
from app.jobs.submission import Submissions
from app.jobs.tracking.pace import AFTER_HINT
from app.remote.commands import Command
from app.remote.errors import RemoteError
from app.schedulers.base import Scheduler, Selection
from app.schedulers.reports import State
from app.spec.arrays import format_tasks, parse_tasks
from app.spec.site import Target
from app.web.changes import Changes
from app.web.services import service

# Long enough for the scheduler to have a reason why the job waits. A start mark cuts it short.
AFTER_SUBMISSION = 1.0


class Desk:
    def __init__(
        self,
        db: Database,
        links: Links,
        profiles: Profiles,
        submissions: Submissions,
        following: Following,
        output: Output,
        changes: Changes,
    ) -> None:
        self._db = db
        self._links = links
        self._profiles = profiles
        self._submissions = submissions
        self._following = following
        self._output = output
        self._changes = changes

    async def submit(self, person: Person, draft: Draft, idempotency_key: str | None = None) -> Job:
        asked_at = now()
        job = await self._submissions.submit(person, draft, idempotency_key)
        if job.created_at >= asked_at:
            self.follow(draft, job)
        return job

    def follow(self, draft: Draft, job: Job) -> None:
        """Keep up with a job that has just been submitted."""
        tracker = self._following.tracker(draft.seat.usable())
        tracker.expect_marks()
        tracker.pace.member_acted(AFTER_SUBMISSION)
        if draft.batch.folder.rstrip("/") not in ("~", draft.target.home):
            self._following.in_background(self._record_commit(draft, job))
        self._changes.announce(job.owner_id)

    async def cancel(
        self, person: Person, job_ids: Sequence[int], *, at_once: bool = False
    ) -> None:
        """Ask for the jobs' end, after they have saved their results. Their states follow."""
        groups: dict[tuple[int, bool], list[OwnJob]] = defaultdict(list)
        for own in await self._db.read(records.own_jobs, person, job_ids):
            if not own.job.state.final:
                groups[own.connection().id, bool(own.job.results) and not at_once].append(own)
                _selection(own.job)  # Nothing is cancelled unless all can be.
        for (_, gently), group in groups.items():
            await self._cancel(group[0], [_selection(own.job) for own in group], gently)
            await self._db.write(_record_cancels, [own.job.id for own in group])
            self._acted(group[0])

    async def cancel_tasks(
        self, person: Person, job_id: int, tasks: Sequence[int], *, at_once: bool = False
    ) -> None:
        own = await self._db.read(records.own_job, person, job_id)
        if not tasks:
            raise Invalid("Tick the tasks to cancel.", field="tasks")
        if strangers := set(tasks) - set(parse_tasks(own.job.array)):
            raise Invalid(f"This job has no task {min(strangers)}.", field="tasks")
        ended = await self._db.read(_tasks_in, own.job, lambda state: state.final)
        if not own.job.state.final and (left := set(tasks) - ended):
            gently = bool(own.job.results) and not at_once
            await self._cancel(own, [_selection(own.job, format_tasks(left))], gently)
            await self._db.write(_record_cancelled_tasks, job_id, left)
            self._acted(own)

    async def hold(self, person: Person, job_id: int, *, release: bool) -> None:
        """Keep what has not started from starting, or let it go on."""
        own = await self._db.read(records.own_job, person, job_id)
        job, wanted = own.job, State.HELD if release else State.PENDING
        if not job.tasks.get(wanted):
            raise Conflict(f"Nothing of this job is {wanted}.")
        # Given a whole array, Slurm complains of its finished tasks and marks the running ones.
        started = await self._db.read(_tasks_in, job, lambda state: state is not wanted)
        tasks = format_tasks(set(parse_tasks(job.array)) - started) or None
        scheduler, target = self._scheduler_of(own)
        commands = scheduler.hold(target, [_selection(job, tasks)], release=release)
        try:
            await self._run(own, commands, f"The job was not {'released' if release else 'held'}.")
        finally:
            self._acted(own)

    async def release(self, person: Person, job_ids: Sequence[int]) -> None:
        """Let jobs go that were submitted on hold under one account, with a single command."""
        if group := await self._db.read(records.own_jobs, person, job_ids):
            scheduler, target = self._scheduler_of(group[0])
            commands = scheduler.hold(target, [_selection(own.job) for own in group], release=True)
            await self._run(group[0], commands, "Releasing failed.")
            self._acted(group[0])

    async def set_metric(self, person: Person, job_id: int, pattern: str) -> None:
        own = await self._db.read(records.own_job, person, job_id)
        found = {}
        if pattern := pattern.strip():
            runs = await self._db.read(metrics.latest_runs, own.job)
            worker = await self._links.of(own.connection()).worker()
            found = await metrics.read(worker, self._output, own, runs, pattern)
        await self._db.write(metrics.replace, job_id, pattern or None, found)
        self._changes.announce(person.id)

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

    async def _cancel(self, own: OwnJob, selections: list[Selection], gently: bool) -> None:
        scheduler, target = self._scheduler_of(own)
        commands = scheduler.cancel(target, selections, gently=gently)
        await self._run(own, commands, "Cancelling failed.")

    def _scheduler_of(self, own: OwnJob) -> tuple[Scheduler, Target]:
        cluster = own.seat.cluster
        return self._profiles.scheduler(cluster), self._profiles.target(cluster, own.connection())

    async def _run(self, own: OwnJob, commands: list[Command], failure: str) -> None:
        worker = await self._links.of(own.connection()).worker()
        for command in commands:
            if not (result := await worker.run(command)).ok:
                raise RemoteError(f"{failure} {result.complaint}")

    def _acted(self, own: OwnJob) -> None:
        self._following.tracker(own.connection()).pace.member_acted(AFTER_HINT)
        self._changes.announce(own.job.owner_id)

    async def _record_commit(self, draft: Draft, job: Job) -> None:
        """After the submission, since git can take seconds on a shared file system."""
        worker = await self._links.of(draft.seat.usable()).ready()
        await code.record_commit(self._db, worker, job.id, draft.batch.folder)
        self._changes.announce(job.owner_id)


def _selection(job: Job, tasks: str | None = None) -> Selection:
    if not job.scheduler_id:
        raise Conflict(f"The scheduler has not confirmed {job.name}, so it cannot be reached.")
    if not job.tracked:
        raise Conflict(f"The scheduler has forgotten {job.name}, whose id may be another's now.")
    return Selection(job.scheduler_id, tasks)


def _tasks_in(session: Session, job: Job, counts: Callable[[State], bool]) -> set[int]:
    latest = select(Run.task, Run.state).where(Run.job_id == job.id, ~col(Run.superseded))
    states = dict.fromkeys(parse_tasks(job.dropped_tasks), State.CANCELLED)
    states |= {task: State(state) for task, state in session.exec(latest)}
    return {task for task, state in states.items() if counts(state)}


def _record_cancels(session: Session, job_ids: list[int]) -> None:
    for job_id in job_ids:
        session.get_one(Job, job_id).cancel_requested = True


def _record_cancelled_tasks(session: Session, job_id: int, tasks: set[int]) -> None:
    job = session.get_one(Job, job_id)
    job.cancelled_tasks = format_tasks(tasks.union(parse_tasks(job.cancelled_tasks)))


JobDesk = Annotated[Desk, service(Desk)]
