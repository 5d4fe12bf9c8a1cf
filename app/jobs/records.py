"""Reading a member's jobs. Nobody else's are ever returned."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import JSON
from sqlmodel import Session, and_, bindparam, col, func, select

from app.accounts.models import Person
from app.clusters.connections import NotConnected, Seat
from app.clusters.models import Cluster, Connection
from app.clusters.profiles import Profiles
from app.errors import NotFound
from app.jobs.gpu_use import Series
from app.jobs.models import GpuTrace, Job, Run, Source
from app.schedulers.reports import FINAL_STATES, State

# Built once, since every open job page asks again at each change.
_SAME_SEAT = and_(Connection.cluster_id == Job.cluster_id, Connection.person_id == Job.owner_id)
_WITH_SEATS = (
    select(Job, Cluster, Connection)
    .join(Cluster, col(Cluster.id) == Job.cluster_id)
    .outerjoin(Connection, _SAME_SEAT)
    .where(col(Job.id).in_(bindparam("jobs")))
)
_LATEST_RUN = (
    select(Run)
    .filter_by(job_id=bindparam("job"), task=bindparam("task"))
    .order_by(col(Run.submitted_at).desc())
    .limit(1)
)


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

    def why_it_waits(self, profiles: Profiles) -> str | None:
        if self.job.state not in (State.PENDING, State.HELD) or not self.job.reason:
            return None
        return profiles.scheduler(self.seat.cluster).explain(self.job.reason)


def own_job(session: Session, person: Person, job_id: int) -> OwnJob:
    return own_jobs(session, person, [job_id])[0]


def own_jobs(session: Session, person: Person, job_ids: Sequence[int]) -> list[OwnJob]:
    found = {
        job.id: OwnJob(job, Seat(cluster, connection))
        for job, cluster, connection in session.exec(_WITH_SEATS, params={"jobs": list(job_ids)})
        if job.owner_id == person.id
    }
    if found.keys() != set(job_ids):
        raise NotFound("You have no such job.")
    return [found[job_id] for job_id in dict.fromkeys(job_ids)]


def source_of(session: Session, job: Job) -> Source:
    return session.exec(select(Source).where(Source.job_id == job.id)).one()


def latest_source(
    session: Session, person: Person, cluster_id: int | None, *, from_composer: bool = False
) -> tuple[Source, str] | None:
    """The member's last composed job, there or anywhere, with its cluster's name."""
    query = select(Source, Cluster.name).select_from(Job).join(Source).join(Cluster)
    query = query.where(
        Job.owner_id == person.id, ~col(Job.from_shell), col(Source.spec) != JSON.NULL
    )
    if cluster_id:
        query = query.where(Job.cluster_id == cluster_id)
    if from_composer:
        other_origins = Job.template_id, Job.session_kind, Job.pipeline_id
        query = query.where(*(col(origin).is_(None) for origin in other_origins))
    return session.exec(query.order_by(col(Job.created_at).desc()).limit(1)).first()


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
    return session.exec(_LATEST_RUN, params={"job": job.id, "task": task}).first()


def attempts(session: Session, job: Job, task: int) -> Sequence[Run]:
    query = select(Run).where(Run.job_id == job.id, Run.task == task)
    return session.exec(query.order_by(col(Run.submitted_at))).all()


def gpu_series(session: Session, run: Run) -> Series | None:
    stored = session.exec(select(GpuTrace.series).where(GpuTrace.run_id == run.id)).first()
    return Series.model_validate_json(stored) if stored else None
