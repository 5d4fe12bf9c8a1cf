"""Reading a member's jobs. Nobody else's are ever returned."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import JSON
from sqlmodel import Session, col, func, select

from app.accounts.models import Person
from app.clusters.connections import NotConnected, Seat
from app.clusters.models import Cluster, Connection
from app.errors import NotFound
from app.jobs.models import Job, Run, Source
from app.schedulers.reports import FINAL_STATES, State

PAGE = 50


@dataclass(frozen=True)
class OwnJob:
    job: Job
    seat: Seat

    def connection(self) -> Connection:
        """The connection to the account that the job ran under."""
        connection, name = self.seat.connection, self.seat.cluster.name
        if not connection or connection.unix_user != self.job.unix_user:
            raise NotConnected(f"Connect to {name} as {self.job.unix_user} to reach this job.")
        return connection


def own_job(session: Session, person: Person, job_id: int) -> OwnJob:
    same_seat = (col(Connection.cluster_id) == Job.cluster_id) & (
        col(Connection.person_id) == Job.owner_id
    )
    query = select(Job, Cluster, Connection).join(Cluster, col(Cluster.id) == Job.cluster_id)
    query = query.outerjoin(Connection, same_seat)
    found = session.exec(query.where(Job.id == job_id, Job.owner_id == person.id)).first()
    if not found:
        raise NotFound("You have no such job.")
    job, cluster, connection = found
    return OwnJob(job, Seat(cluster, connection))


def list_jobs(
    session: Session,
    person: Person,
    states: Collection[State],
    before: int | None,
    limit: int = PAGE,
) -> tuple[Sequence[tuple[Job, str]], int | None]:
    """The newest jobs with their clusters' names, and the `before` of the next page."""
    query = select(Job, Cluster.name).join(Cluster).where(Job.owner_id == person.id)
    if states:
        query = query.where(col(Job.state).in_(states))
    if before:
        query = query.where(Job.id < before)
    rows = session.exec(query.order_by(col(Job.id).desc()).limit(limit + 1)).all()
    return rows[:limit], rows[limit - 1][0].id if len(rows) > limit else None


def source_of(session: Session, job: Job) -> Source:
    return session.exec(select(Source).where(Source.job_id == job.id)).one()


def latest_source(
    session: Session, person: Person, cluster_id: int | None
) -> tuple[Source, str] | None:
    """The member's last composed job, there or anywhere, with its cluster's name."""
    query = select(Source, Cluster.name).select_from(Job).join(Source).join(Cluster)
    query = query.where(Job.owner_id == person.id, col(Source.spec) != JSON.NULL)
    if cluster_id:
        query = query.where(Job.cluster_id == cluster_id)
    return session.exec(query.order_by(col(Job.id).desc())).first()


def results_saved(session: Session, job: Job) -> dict[str, int]:
    """The tasks that ran and ended, counted by what became of their results, or as "lost"."""
    if not job.results:
        return {}
    ended = (
        Run.job_id == job.id,
        col(Run.state).in_(FINAL_STATES),
        col(Run.started_at).is_not(None),
    )
    query = select(Run.results, func.count()).where(*ended).group_by(col(Run.results))
    return {word or "lost": count for word, count in session.exec(query)}


def latest_run(session: Session, job: Job, task: int) -> Run | None:
    query = select(Run).where(Run.job_id == job.id, Run.task == task)
    return session.exec(query.order_by(col(Run.submitted_at).desc())).first()
