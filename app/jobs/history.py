"""A member's jobs as a list: filtered, searched, annotated and exported."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Select, tuple_
from sqlmodel import Session, col, select

from app.accounts.models import Person
from app.clusters.models import Cluster
from app.errors import Invalid
from app.jobs import records, search
from app.jobs.models import Job
from app.schedulers.reports import State
from app.web.spreadsheets import to_csv

PAGE = 50
LONGEST_NOTE = 10_000


_EXPORTED: dict[str, Any] = {
    "id": Job.id,
    "cluster": Cluster.name,
    "scheduler_id": Job.scheduler_id,
    "name": Job.name,
    "state": Job.state,
    "exit_code": Job.exit_code,
    "array": Job.array,
    "submitted": Job.created_at,
    "started": Job.started_at,
    "ended": Job.ended_at,
    "diagnosis": col(Job.diagnosis)["title"].as_string(),
    "note": Job.note,
}


@dataclass(frozen=True)
class Filter:
    words: str = ""
    states: Collection[State] = ()
    cluster: str = ""
    from_shell: bool | None = None
    since: datetime | None = None
    until: datetime | None = None

    def applied_to[Q: Select[*tuple[Any, ...]]](self, query: Q, person: Person) -> Q:
        conditions = [col(Job.owner_id) == person.id]
        if self.words.strip():
            conditions.append(search.matching(self.words))
        if self.states:
            conditions.append(col(Job.state).in_(self.states))
        if self.cluster:
            conditions.append(col(Cluster.name) == self.cluster)
        if self.from_shell is not None:
            conditions.append(col(Job.from_shell) == self.from_shell)
        if self.since:
            conditions.append(col(Job.created_at) >= self.since)
        if self.until:
            conditions.append(col(Job.created_at) < self.until)
        newest_first = (col(Job.created_at).desc(), col(Job.id).desc())
        return query.join_from(Job, Cluster).where(*conditions).order_by(*newest_first)


def list_jobs(
    session: Session, person: Person, wanted: Filter, before: int | None = None, limit: int = PAGE
) -> tuple[Sequence[tuple[Job, str]], int | None]:
    """The newest jobs with their clusters' names, and the `before` of the next page."""
    query = wanted.applied_to(select(Job, Cluster.name), person)
    if before:
        last = records.own_job(session, person, before).job
        position = tuple_(col(Job.created_at), col(Job.id))
        query = query.where(
            Job.created_at <= last.created_at, position < (last.created_at, last.id)
        )
    rows = session.exec(query.limit(limit + 1)).all()
    return rows[:limit], rows[limit - 1][0].id if len(rows) > limit else None


def export(session: Session, person: Person, wanted: Filter) -> bytes:
    query = wanted.applied_to(Select[Any](*_EXPORTED.values()), person)
    return to_csv(list(_EXPORTED), session.connection().execute(query))


def set_note(session: Session, person: Person, job_id: int, note: str) -> None:
    job = records.own_job(session, person, job_id).job
    if len(note) > LONGEST_NOTE:
        raise Invalid(f"A note may have at most {LONGEST_NOTE:,} characters.", field="note")
    job.note = note.replace("\r\n", "\n").replace("\0", "").strip()
    search.index(session, [(job, records.source_of(session, job))])
