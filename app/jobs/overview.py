"""What a member's home page shows: what needs attention, what runs and what waits."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlmodel import Session, and_, bindparam, col, func, or_, select

from app.accounts.models import Person
from app.clusters.models import Cluster
from app.clusters.profiles import Profiles
from app.db import now
from app.jobs import history, records
from app.jobs.models import RECENT, Job
from app.schedulers.reports import FAILED_STATES, FINAL_STATES, State

SHOWN = 8

_WAITING = (State.SUBMITTING, State.PENDING, State.HELD)

# Built once, since every open overview asks again at each change.
_IS_OWN = Job.owner_id == bindparam("person")
_IS_ACTIVE = and_(Job.tracked == True, col(Job.state).not_in(FINAL_STATES))  # noqa: E712
_IS_PLAIN = and_(col(Job.state).in_([State.PENDING, State.HELD]), col(Job.array).is_(None))
_REASON = func.coalesce(Job.reason, "")
_JUST_WAITS = and_(_IS_PLAIN, _REASON.not_in(bindparam("stuck")))
_WENT_WRONG = or_(
    col(Job.state).in_([*FAILED_STATES, State.UNKNOWN]),
    (col(Job.state) == State.COMPLETED) & col(Job.diagnosis).is_not(None),
)
_REASONS = (
    select(Cluster, _REASON, func.count())
    .join(Job)
    .where(_IS_OWN, _IS_ACTIVE, _IS_PLAIN)
    .group_by(col(Cluster.id), _REASON)
)
_OWN = select(Job, Cluster).join(Cluster).where(_IS_OWN)
_OF_INTEREST = (
    _OWN.where(_IS_ACTIVE, ~_JUST_WAITS),
    # Ordered by the bare column, SQLite would walk the whole history by its index.
    _OWN.where(_IS_ACTIVE, _JUST_WAITS)
    .order_by(func.julianday(Job.created_at).desc())
    .limit(SHOWN),
    _OWN.where(col(Job.ended_at) > bindparam("since"), ~col(Job.dismissed), _WENT_WRONG)
    .order_by(col(Job.ended_at).desc())
    .limit(200),
)


@dataclass(frozen=True)
class Entry:
    job: Job
    cluster: str
    remark: str = ""


@dataclass(frozen=True)
class Overview:
    attention: list[Entry]
    running: list[Entry]
    waiting: list[Entry]
    finished: list[Entry]
    more_waiting: int  # Beyond those listed.


def overview(session: Session, profiles: Profiles, person: Person) -> Overview:
    rows, more_waiting = _of_interest(session, profiles, person)
    found = Overview([], [], [], [], more_waiting)
    for job, cluster in rows:
        scheduler = profiles.scheduler(cluster)
        waits = job.state in _WAITING
        why = scheduler.explain(job.reason) if waits and job.reason else ""
        is_stuck = waits and job.reason and scheduler.never_starts(job.reason)
        trouble = why if is_stuck else _trouble(job)
        if trouble is not None and not job.dismissed:
            found.attention.append(Entry(job, cluster.name, trouble))
        if waits:
            found.waiting.append(Entry(job, cluster.name, why))
        elif job.state in (State.RUNNING, State.SUSPENDED):
            found.running.append(Entry(job, cluster.name))

    troubled = {entry.job.id for entry in found.attention}
    has_ended = history.Filter(states=FINAL_STATES)
    ended, _ = history.list_jobs(session, person, has_ended, limit=2 * SHOWN)
    found.finished.extend([Entry(*row) for row in ended if row[0].id not in troubled][:SHOWN])
    found.finished.sort(key=lambda entry: _last_change(entry.job), reverse=True)
    return found


def dismiss(session: Session, person: Person, job_ids: Sequence[int]) -> None:
    for own in records.own_jobs(session, person, job_ids):
        own.job.dismissed = True


def _of_interest(
    session: Session, profiles: Profiles, person: Person
) -> tuple[list[tuple[Job, Cluster]], int]:
    """With how many are left out, since thousands may wait with nothing to be said of them."""
    params: dict[str, object] = {"person": person.id, "since": now() - RECENT}
    kinds = session.exec(_REASONS, params=params).all()
    stuck = {why for cluster, why, _ in kinds if profiles.scheduler(cluster).never_starts(why)}
    params["stuck"] = list(stuck)
    rows = [row for query in _OF_INTEREST for row in session.exec(query, params=params)]
    rows.sort(key=lambda row: _last_change(row[0]), reverse=True)
    return rows, max(sum(count for _, why, count in kinds if why not in stuck) - SHOWN, 0)


def _last_change(job: Job) -> datetime:
    return job.ended_at or job.created_at


def _trouble(job: Job) -> str | None:
    """None if there is none, and empty if the job's state says it all."""
    if job.idle_gpus:
        verb = "has" if job.idle_gpus == 1 else "have"
        return f"{job.idle_gpus} of its GPUs {verb} long been idle."
    if job.state is State.UNKNOWN or not job.scheduler_id:
        return job.reason
    cause = f"{job.diagnosis['title']}." if job.diagnosis else None
    if job.array and job.failed_tasks:
        return f"{job.failed_tasks} of {sum(job.tasks.values())} tasks failed. {cause or ''}"
    if job.state in FAILED_STATES:
        return cause or (f"Exit code {job.exit_code}." if job.exit_code else "")
    return cause if job.state is State.COMPLETED else None
