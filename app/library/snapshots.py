"""Showing one job to a group or a supervisor. They get a copy, and no way to the job itself."""

import contextlib
from dataclasses import dataclass
from typing import Annotated

from sqlalchemy.orm import aliased
from sqlmodel import Session, col, or_, select

from app.accounts import audit, job_secrets
from app.accounts.groups import groups_of
from app.accounts.models import Act, Group, Person
from app.db import Database
from app.errors import BatchdeckError, Forbidden, Invalid, NotFound
from app.jobs import records
from app.jobs.diagnosis import lines_of
from app.jobs.output import PATIENCE, Output, Stream, TaskView, view_task
from app.library import groups, leaks
from app.library.models import Snapshot
from app.notifications import outbox
from app.vault import Sealed, Vault
from app.web.services import service

LAST_LINES = 200
LAST_BYTES = 64 * 1024
LONGEST_QUESTION = 2000
SHORTEST_MASKED = 6  # A shorter secret would match ordinary words and numbers.


@dataclass(frozen=True)
class Shared:
    snapshot: Snapshot
    owner: str
    audience: str


class Camera:
    def __init__(self, db: Database, vault: Vault, output: Output) -> None:
        self._db = db
        self._vault = vault
        self._output = output

    async def take(self, view: TaskView) -> Snapshot:
        """Not stored yet. The owner's secrets, and what looks like a token, are masked."""
        job, run = view.own.job, view.run
        secrets = await self._db.read(self._secrets_of, job.owner_id)
        source = await self._db.read(records.source_of, job)
        logs = {}
        for stream in view.streams:
            # Masked before long lines are cut, which could leave half of a secret.
            text = leaks.masked(await self._end_of(view, stream), secrets)
            if lines := lines_of(text)[-LAST_LINES:]:
                logs[str(stream)] = "\n".join(lines)
        found = run.diagnosis if run else job.diagnosis
        return Snapshot(
            job_id=job.id,
            owner_id=job.owner_id,
            name=job.name,
            cluster=view.own.seat.cluster.name,
            task=view.task if job.array else None,
            state=(run or job).state,
            exit_code=(run or job).exit_code,
            script=leaks.masked(source.script, secrets),
            logs=logs,
            diagnosis=found and {k: leaks.masked(found[k], secrets) for k in ("title", "remedy")},
        )

    async def _end_of(self, view: TaskView, stream: Stream) -> str:
        with contextlib.suppress(BatchdeckError):  # The script alone is still worth showing.
            log = await self._output.open(view, stream, PATIENCE)
            return (await log.read(-LAST_BYTES)).data.decode(errors="replace")
        return ""

    def _secrets_of(self, session: Session, person_id: int) -> list[str]:
        names = [secret.name for secret in job_secrets.held_by(session, person_id)]
        try:
            values = job_secrets.reveal(session, self._vault, person_id, names).values()
        except Sealed:
            return []
        return [value for value in values if len(value) >= SHORTEST_MASKED]


Snapshots = Annotated[Camera, service(Camera)]


def task_to_show(session: Session, person: Person, job_id: int, task: int | None) -> TaskView:
    """By default an array's first task that went wrong."""
    diagnosis = records.own_job(session, person, job_id).job.diagnosis or {}
    return view_task(session, person, job_id, diagnosis.get("task") if task is None else task)


def audiences(session: Session, person: Person) -> dict[str, str]:
    """Whom the person can ask, as `supervisor:NAME` or `group:NAME`, each with its label."""
    supervisors = groups.supervisors_of(session, person)
    each = {f"supervisor:{one.name}": f"Your supervisor {one.name}" for one in supervisors}
    return each | groups.as_audiences(session, person)


def share(session: Session, person: Person, snapshot: Snapshot, to: str, question: str) -> Shared:
    if len(question := question.replace("\r\n", "\n").strip()) > LONGEST_QUESTION:
        raise Invalid(f"Keep the question to {LONGEST_QUESTION:,} characters.", field="question")
    if to not in (offered := audiences(session, person)):
        message = f"Choose one of {', '.join(offered)}." if offered else "You are in no group yet."
        raise Invalid(message, field="to")
    kind, _, name = to.partition(":")
    if kind == "group":
        snapshot.group_id = groups.choose(groups_of(session, person), name, "to").id
        asked = list(groups.members(session, [snapshot.group_id]))
    else:
        asked = [one for one in groups.supervisors_of(session, person) if one.name == name]
        snapshot.supervisor_id = asked[0].id
    snapshot.question = question
    session.add(snapshot)
    session.flush()
    audit.record(session, person.id, Act.SHARING, f"Shared job {snapshot.job_id} with {name}.")
    for colleague in (one for one in asked if one.id != person.id):
        # Nothing of the job goes into it, since a notification cannot be taken back.
        outbox.post(
            session,
            colleague.id,
            outbox.Event.NOTICE,
            key=f"snapshot:{snapshot.id}",
            title=f"{person.name} asks for help with a job",
            body="",
            path=f"/snapshots/{snapshot.id}",
        )
    return shared(session, person, snapshot.id)


def visible_to(session: Session, /, person: Person, **only: int) -> list[Shared]:
    """Newest first. `only` narrows them by a column, such as `job_id`."""
    is_for_them = or_(
        Snapshot.owner_id == person.id,
        Snapshot.supervisor_id == person.id,
        col(Snapshot.group_id).in_(groups.ids_of(session, person)),
    )
    supervisor = aliased(Person)
    rows = session.exec(
        select(Snapshot, Person.name, Group.name, supervisor.name)
        .where(is_for_them, *(getattr(Snapshot, column) == only[column] for column in only))
        .join(Person, col(Person.id) == Snapshot.owner_id)
        .outerjoin(Group, col(Group.id) == Snapshot.group_id)
        .outerjoin(supervisor, col(supervisor.id) == Snapshot.supervisor_id)
        .order_by(col(Snapshot.id).desc())
    )
    return [
        Shared(snapshot, owner, f"the group {group}" if group else asked)
        for snapshot, owner, group, asked in rows
    ]


def shared(session: Session, person: Person, snapshot_id: int) -> Shared:
    if not (found := visible_to(session, person, id=snapshot_id)):
        raise NotFound("This job is not shared with you. Its owner may have taken it back.")
    return found[0]


def take_back(session: Session, person: Person, snapshot_id: int) -> None:
    if (snapshot := shared(session, person, snapshot_id).snapshot).owner_id != person.id:
        raise Forbidden("Only its owner can take a snapshot back.")
    audit.record(session, person.id, Act.SHARING, f"Took back job {snapshot.job_id}.")
    session.delete(snapshot)
