"""Submitting exactly once.

The job is recorded first. One worker request then claims the job's folder, writes the script,
submits it and leaves a receipt. Repeating that request only reads the receipt, so it is also
how an interrupted submission is settled.
"""

import asyncio
import contextlib
import posixpath
import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from sqlalchemy import bindparam
from sqlmodel import Session, select

from app.accounts import audit, job_secrets
from app.accounts.models import Act, Person
from app.clusters.connections import Seat
from app.clusters.links import Links
from app.clusters.profiles import Profiles
from app.db import Database, now
from app.errors import BatchdeckError, Conflict, Invalid
from app.jobs import code, records, search
from app.jobs.drafts import Draft, Need
from app.jobs.models import Job, Source
from app.remote.client import Worker
from app.remote.commands import NotSent, Parcel
from app.remote.errors import RemoteError, Unreachable
from app.schedulers.base import Batch, LogOwner
from app.schedulers.reports import Accepted, Refused, State
from app.spec.arrays import parse_tasks
from app.spec.body.setting_up import SNAPSHOT_VARIABLE, runs_from_copy, secrets_in
from app.spec.findings import Blocked, errors_in
from app.spec.site import Target
from app.vault import Sealed, Vault
from app.web.throttle import Throttle

# After a longer outage, a job that never arrived would take its owner by surprise.
STILL_WANTED = timedelta(minutes=10)
MOST_AN_HOUR = 10_000

_TWIN = select(Job).filter_by(owner_id=bindparam("owner"), idempotency_key=bindparam("key"))


@dataclass(frozen=True)
class Packed:
    """A draft with all that goes to the cluster beside it."""

    draft: Draft
    marker: str
    secret_files: dict[str, str]

    @property
    def code_copy(self) -> str | None:
        return self.draft.batch.env.get(SNAPSHOT_VARIABLE)


class Submissions:
    def __init__(self, db: Database, vault: Vault, links: Links, profiles: Profiles) -> None:
        self._db = db
        self._vault = vault
        self._links = links
        self._profiles = profiles
        self._under_way: dict[str, asyncio.Event] = {}  # By marker.
        self._next_turn: dict[int, float] = {}  # By connection.
        self._flood = Throttle(
            f"{MOST_AN_HOUR} per hour",
            f"You may submit {MOST_AN_HOUR:,} jobs an hour. An array counts as one.",
        )

    async def submit(self, person: Person, draft: Draft, idempotency_key: str | None) -> Job:
        """The job, which is still `submitting` if the answer was lost. A refusal leaves none."""
        if earlier := await self._earlier(person, draft, idempotency_key):
            return earlier
        if errors_in(draft.findings):
            raise Blocked(draft.findings)
        self.allow(person, jobs=1)
        worker = await self._links.of(draft.seat.usable()).worker()
        [packed] = await self.pack(worker, person, [draft])
        await self.wait_for_turn(draft)
        with self.under_way([packed]):
            if job := await self._db.write(_record_once, person, packed, idempotency_key):
                return await self._see_through(worker, packed, job)
        return await self.submit(person, draft, idempotency_key)  # Its twin got in first.

    def allow(self, person: Person, *, jobs: int) -> None:
        self._flood.attempt(str(person.id), count=jobs)

    async def pack(self, worker: Worker, person: Person, drafts: Iterable[Draft]) -> list[Packed]:
        """Jobs that are packed together share one copy of each folder of code."""
        packed: list[Packed] = []
        copies: dict[str, str] = {}
        try:
            for draft in drafts:
                files = await self._secret_files(person.id, draft.script, draft.target)
                marker = secrets.token_hex(10)
                if runs_from_copy(draft.script):
                    if (folder := draft.batch.folder) not in copies:
                        copies[folder] = await code.take_copy(worker, draft, marker)
                    env = {SNAPSHOT_VARIABLE: copies[folder]}
                    draft = replace(draft, batch=draft.batch.model_copy(update={"env": env}))
                packed.append(Packed(draft, marker, files))
        except BatchdeckError:
            await self.unpack(worker, packed)
            raise
        return packed

    async def unpack(self, worker: Worker, jobs: Iterable[Packed]) -> None:
        """For jobs that will never run."""
        await code.drop_copies(worker, {packed.code_copy for packed in jobs if packed.code_copy})

    @contextlib.contextmanager
    def under_way(self, jobs: Sequence[Packed]) -> Iterator[None]:
        """Keeps tracking from settling jobs that are recorded, and still being sent."""
        self._under_way |= {packed.marker: asyncio.Event() for packed in jobs}
        try:
            yield
        finally:
            for packed in jobs:
                self._under_way.pop(packed.marker).set()

    async def send(self, worker: Worker, packed: Packed, job: Job) -> Accepted | Refused | None:
        """None if the answer was lost."""
        draft, files = packed.draft, packed.secret_files
        try:
            return await self._send(worker, draft.seat, job, draft.batch, files, draft.needs)
        except Unreachable:
            return None
        except RemoteError as error:
            return Refused(f"The job's folder could not be made. {error.message.rstrip('.')}.")

    def is_under_way(self, job: Job) -> bool:
        return job.marker in self._under_way

    async def settle(self, worker: Worker, seat: Seat, job: Job) -> None:
        """Learn from its receipt what became of an interrupted submission."""
        if self.is_under_way(job):
            return
        if not (source := await self._db.read(_source_if_unsettled, job)):
            return
        batch = Batch(script=source.script, **source.handover)
        wanted = job.may_resend and now() - job.created_at < STILL_WANTED
        files = {}
        with contextlib.suppress(Invalid, Sealed):  # The job's log will name a missing secret.
            target = self._profiles.target(seat.cluster, seat.connection)
            files = await self._secret_files(job.owner_id, batch.script, target)
        # An error here says nothing about the first attempt.
        with contextlib.suppress(RemoteError):
            if outcome := await self._send(worker, seat, job, batch, files, (), wanted):
                await self._db.write(record_outcome, job.id, outcome)

    async def _secret_files(self, owner: int, script: str, target: Target) -> dict[str, str]:
        if not (names := secrets_in(script)):
            return {}
        values = await self._db.read(job_secrets.reveal, self._vault, owner, names)
        return {target.folder("secrets", name): value for name, value in values.items()}

    async def wait_for_turn(self, draft: Draft) -> None:
        """Some sites ask for a pause between a user's submissions."""
        if pause := draft.target.profile.submit_pause:
            connection = draft.seat.usable()
            turn = max(self._next_turn.get(connection.id, 0), time.monotonic())
            self._next_turn[connection.id] = turn + pause
            await asyncio.sleep(turn - time.monotonic())

    async def _earlier(self, person: Person, draft: Draft, key: str | None) -> Job | None:
        while key and (job := await self._db.read(_twin, person, draft, key)):
            if not self.is_under_way(job):
                # Its answer may have come since it was read.
                return await self._db.read(_twin, person, draft, key)
            await self._under_way[job.marker].wait()
        return None

    async def _see_through(self, worker: Worker, packed: Packed, job: Job) -> Job:
        outcome = await self.send(worker, packed, job)
        if isinstance(outcome, Refused):
            await self._db.write(erase, job.id)
            await self.unpack(worker, [packed])
            raise Invalid(outcome.message, field=outcome.field)
        # Should this be lost, the receipt says it again.
        return await self._db.jot(record_outcome, job.id, outcome) if outcome else job

    async def _send(
        self,
        worker: Worker,
        seat: Seat,
        job: Job,
        batch: Batch,
        files: dict[str, str],
        needs: Sequence[Need],
        wanted: bool = True,
    ) -> Accepted | Refused | None:
        scheduler = self._profiles.scheduler(seat.cluster)
        target = self._profiles.target(seat.cluster, seat.connection)
        folders = {target.folder(name): 0o700 for name in ("marks", "logs", "gpu", "secrets")}
        for pattern in filter(None, (job.stdout, job.stderr)):
            owner = LogOwner(job.unix_user, job.name)
            # Slurm accepts a job whose log has no folder, and then fails it without a word.
            if log_folder := scheduler.log_path(posixpath.dirname(pattern), owner):
                folders.setdefault(log_folder, 0o777)

        folder = target.folder("jobs", job.marker)
        required = [need.path for need in needs if need.use != "create"]
        parcel = Parcel(folder, batch.script, folders, files, required)
        command = scheduler.submit(batch, f"{folder}/job.sh", job.marker, target)
        receipt = await worker.submit(parcel, command if wanted else None)
        if isinstance(receipt, NotSent):
            field = next((n.field for n in needs if receipt.reason.startswith(f"{n.path}:")), None)
            return Refused(f"The job was not submitted. {receipt.reason.rstrip('.')}.", field)
        return scheduler.read_submission(receipt) if receipt else None


def _twin(session: Session, person: Person, draft: Draft, key: str) -> Job | None:
    if job := session.exec(_TWIN, params={"owner": person.id, "key": key}).first():
        source = records.source_of(session, job)
        earlier = Batch(script=source.script, **source.handover | {"env": draft.batch.env})
        # A spec may render differently once more is known of the cluster.
        same = source.spec == draft.spec.stored() if draft.spec else earlier == draft.batch
        if not same or job.cluster_id != draft.seat.cluster.id:
            raise Conflict(f"That Idempotency-Key belongs to job {job.id}, which differs.")
    return job


def _record_once(session: Session, person: Person, packed: Packed, key: str | None) -> Job | None:
    is_repeated = key and _twin(session, person, packed.draft, key)
    return None if is_repeated else record(session, person, [packed], key)[0]


def record(
    session: Session, person: Person, several: Sequence[Packed], key: str | None = None
) -> list[Job]:
    """Their ids rise in the order given."""
    jobs = [_job(person, packed, key) for packed in several]
    session.add_all(jobs)
    session.flush()
    sources = []
    for job, packed in zip(jobs, several, strict=True):
        sources.append(_source(job, packed))
        text = f"Sent job {job.id} to {packed.draft.seat.cluster.name}."
        audit.record(session, person.id, Act.SUBMISSION, text)
    session.add_all(sources)
    search.index(session, list(zip(jobs, sources, strict=True)))
    return jobs


def _job(person: Person, packed: Packed, key: str | None) -> Job:
    draft, plan = packed.draft, packed.draft.plan
    return Job(
        owner_id=person.id,
        cluster_id=draft.seat.cluster.id,
        unix_user=draft.seat.usable().unix_user,
        marker=packed.marker,
        idempotency_key=key,
        is_verbatim=not draft.spec,
        session_kind=draft.session_kind,
        name=plan.name,
        project=draft.spec.project if draft.spec else None,
        stdout=plan.stdout,
        stderr=plan.stderr,
        array=plan.array,
        results=draft.results,
        tasks={State.SUBMITTING: len(parse_tasks(plan.array)) or 1},
        **(draft.origin.columns() if draft.origin else {}),
    )


def _source(job: Job, packed: Packed) -> Source:
    draft = packed.draft
    return Source(
        job_id=job.id,
        script=draft.script,
        **draft.request(),
        full_job=draft.full_job.request() if draft.full_job else None,
        handover=draft.batch.model_dump(exclude={"script"}, exclude_defaults=True),
        code_copy=packed.code_copy,
    )


def _source_if_unsettled(session: Session, job: Job) -> Source | None:
    current = session.get(Job, job.id)
    return records.source_of(session, job) if current and not current.scheduler_id else None


def record_outcome(session: Session, job_id: int, outcome: Accepted | Refused) -> Job:
    job = session.get_one(Job, job_id)
    if job.scheduler_id:
        return job  # Tracking saw its marker first.
    if isinstance(outcome, Accepted):
        job.scheduler_id, job.notice = outcome.scheduler_id, outcome.notice
        job.set_state(State.PENDING)
    else:
        job.set_state(State.FAILED, outcome.message)
        job.tracked, job.to_examine, job.ended_at = False, True, now()
    return job


def erase(session: Session, job_id: int) -> None:
    search.forget(session, job_id)
    session.delete(session.get_one(Job, job_id))
