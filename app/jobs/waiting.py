"""Starting a job after others of the member's."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sqlmodel import Session, col, select

from app.accounts.models import Person
from app.clusters.connections import Seat
from app.clusters.profiles import Profiles
from app.errors import BatchdeckError, Conflict
from app.jobs import records
from app.jobs.drafts import Draft
from app.jobs.models import Job
from app.schedulers.base import Scheduler
from app.schedulers.dependencies import Dependency, Outcome
from app.schedulers.reports import FINAL_STATES
from app.spec.values import Value
from app.web.forms import AnyId

MOST_PARENTS = 200


class Parent(Value):
    job: AnyId
    on: Outcome = "success"


def after(
    session: Session, profiles: Profiles, person: Person, draft: Draft, parents: Sequence[Parent]
) -> Draft:
    try:
        own = records.own_jobs(session, person, [parent.job for parent in parents])
        jobs = {one.job.id: one.job for one in own}
        dependencies = [_dependency(draft, jobs[parent.job], parent.on) for parent in parents]
        return behind(profiles.scheduler(draft.seat.cluster), draft, dependencies)
    except BatchdeckError as error:
        error.field = "after"
        raise


def behind(scheduler: Scheduler, draft: Draft, dependencies: Sequence[Dependency]) -> Draft:
    """Its parents may yet make the files that it reads, so only its folder must exist now."""
    needs = [need for need in draft.needs if need.use == "enter" or not dependencies]
    return replace(draft, batch=scheduler.after(draft.batch, dependencies), needs=needs)


def candidates(
    session: Session, person: Person, seat: Seat, chosen: Sequence[Parent]
) -> Sequence[Any]:
    """The jobs there that have not ended. One that is chosen stays on offer, whatever it does."""
    # Not whole jobs, since every keystroke's preview asks for these.
    own = select(Job.id, Job.name, Job.scheduler_id, Job.state).where(Job.owner_id == person.id)
    active = own.where(Job.tracked == True, Job.cluster_id == seat.cluster.id)  # noqa: E712
    active = active.where(col(Job.state).not_in(FINAL_STATES), col(Job.scheduler_id).is_not(None))
    jobs = session.exec(active.order_by(col(Job.id).desc()).limit(MOST_PARENTS)).all()
    missing = {parent.job for parent in chosen} - {job_id for job_id, *_ in jobs}
    return [*session.exec(own.where(col(Job.id).in_(missing))), *jobs] if missing else jobs


def _dependency(draft: Draft, job: Job, on: Outcome) -> Dependency:
    if (job.cluster_id, job.unix_user) != (draft.seat.cluster.id, draft.target.user):
        raise Conflict(f"{job.name} is on another cluster or account, so this cannot wait for it.")
    if not job.scheduler_id:
        raise Conflict(f"The scheduler has not confirmed {job.name}, so no job can wait for it.")
    return Dependency(job.scheduler_id, on, job.state, is_array=bool(job.array))
