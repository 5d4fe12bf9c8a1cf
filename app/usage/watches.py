"""A group's watched cluster accounts, and storing what was seen in them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any, NamedTuple

from sqlmodel import Session, col, func, insert, select

from app.accounts import groups
from app.accounts.models import Person
from app.clusters.connections import seat_at
from app.clusters.models import Cluster
from app.db import now
from app.errors import Invalid, NotFound
from app.jobs.models import NO_TASK
from app.schedulers.reports import Report, State
from app.usage.models import SeenJob, SeenRun, Watch

# Ids wrap, but not this quickly. An array's tasks and a requeued job's attempts lie closer.
SAME_JOB_WITHIN = timedelta(days=60)
RUNAWAY_AFTER = timedelta(days=1)  # Past its time limit. Sites allow some overrun.

_MEASURED = ("cpu_seconds", "peak_memory")
_COPIED = [name for name in SeenRun.model_fields if name not in ("job_id", "task", *_MEASURED)]


class Watched(NamedTuple):
    watch: Watch
    cluster: str
    reader: str
    logins: int  # One, where the cluster shows the reader only their own jobs.


def watches_of(session: Session, group_id: int) -> list[Watched]:
    logins = select(func.count(col(SeenJob.unix_user).distinct()))
    logins = logins.where(SeenJob.watch_id == Watch.id)
    query = select(Watch, Cluster.name, Person.name, logins.scalar_subquery())
    query = query.join(Cluster).join(Person).where(Watch.group_id == group_id)
    return [Watched(*row) for row in session.exec(query.order_by(Cluster.name, Watch.account))]


def add(session: Session, leader: Person, group_id: int, cluster: str, account: str) -> Watch:
    """If the account is watched already, this leader takes over the reading."""
    groups.led_group(session, leader, group_id)
    cluster_id = seat_at(session, leader, cluster).usable().cluster_id
    if not re.fullmatch(r"(?a)\w[\w.@-]{0,99}", account := account.strip().lower()):
        raise Invalid("Enter the name of one account, such as es_lab.", field="account")
    same: dict[str, Any] = {"group_id": group_id, "cluster_id": cluster_id, "account": account}
    watch = session.exec(select(Watch).filter_by(**same)).first() or Watch(**same)
    watch.reader_id, watch.problem = leader.id, None
    session.add(watch)
    session.flush()
    return watch


def remove(session: Session, leader: Person, group_id: int, watch_id: int) -> None:
    groups.led_group(session, leader, group_id)
    watch = session.get(Watch, watch_id)
    if not watch or watch.group_id != group_id:
        raise NotFound("The group has no such account.")
    session.delete(watch)


def store(session: Session, watch_id: int, reports: Sequence[Report]) -> None:
    if not session.get(Watch, watch_id):
        return  # Removed while the cluster was answering.
    ids = {report.scheduler_id for report in reports}
    known = select(SeenJob).where(SeenJob.watch_id == watch_id, col(SeenJob.scheduler_id).in_(ids))
    jobs = defaultdict(list)
    for job in session.exec(known):
        jobs[job.scheduler_id, job.unix_user].append(job)

    def job_of(report: Report, user: str) -> SeenJob:
        for job in jobs[report.scheduler_id, user]:
            if abs(job.submitted_at - report.submitted_at) < SAME_JOB_WITHIN:
                return job
        facts = {name: getattr(report, name) for name in ("scheduler_id", "name", "submitted_at")}
        session.add(job := SeenJob(watch_id=watch_id, unix_user=user, **facts))
        jobs[report.scheduler_id, user].append(job)
        return job

    started = [(one, job_of(one, one.user)) for one in reports if one.started_at and one.user]
    session.flush()
    if runs := [_run(_credible(report), job) for report, job in started]:
        session.connection().execute(insert(SeenRun).prefix_with("OR REPLACE"), runs)


def _credible(report: Report) -> Report:
    """Accounting can call a job running for ever, and a watch has no queue to tell it otherwise."""
    if report.state is State.RUNNING and report.started_at and report.time_limit:
        deadline = report.started_at + timedelta(seconds=report.time_limit)
        if now() - deadline > RUNAWAY_AFTER:
            return replace(report, state=State.UNKNOWN, ended_at=deadline)
    return report


def _run(report: Report, job: SeenJob) -> dict[str, object]:
    return {
        "job_id": job.id,
        "task": NO_TASK if report.task is None else report.task,
        **{name: getattr(report, name) for name in _COPIED},
        **{name: getattr(report.usage, name, None) for name in _MEASURED},
    }
