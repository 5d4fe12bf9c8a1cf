from typing import Annotated

from fastapi import APIRouter, Depends, Query

from app.accounts.access import Caller
from app.clusters.profiles import Sites
from app.jobs import history, projects
from app.jobs.api.reading import get_job
from app.jobs.api.shapes import JobDetail
from app.jobs.desk import JobDesk
from app.jobs.following import Tracking
from app.spec.values import Text, Value
from app.web.forms import Id
from app.web.services import Db

router = APIRouter(prefix="/jobs", tags=["jobs"])


class Afterwards:
    """Answers with the job as it then stands."""

    def __init__(
        self, caller: Caller, db: Db, sites: Sites, tracking: Tracking, job_id: Id
    ) -> None:
        self._arguments = (caller, db, sites, tracking, job_id)

    async def job(self) -> JobDetail:
        return await get_job(*self._arguments)


Then = Annotated[Afterwards, Depends()]


class Changes(Value):
    note: Text | None = None
    project: Text | None = None  # An empty one removes the label.
    metric: Text | None = None  # A regular expression. An empty one removes the metric.


@router.post("/{job_id}/cancel")
async def cancel_job(
    caller: Caller,
    desk: JobDesk,
    job_id: Id,
    then: Then,
    task: Annotated[list[int] | None, Query()] = None,
    now: bool = False,
) -> JobDetail:
    """Ask for the end of the job, or of some tasks. With `now`, results get no time to be saved."""
    if task:
        await desk.cancel_tasks(caller, job_id, task, at_once=now)
    else:
        await desk.cancel(caller, [job_id], at_once=now)
    return await then.job()


@router.post("/{job_id}/hold")
async def hold_job(caller: Caller, desk: JobDesk, job_id: Id, then: Then) -> JobDetail:
    """Keep the job, or an array's waiting tasks, from starting."""
    await desk.hold(caller, job_id, release=False)
    return await then.job()


@router.post("/{job_id}/release")
async def release_job(caller: Caller, desk: JobDesk, job_id: Id, then: Then) -> JobDetail:
    """Undo a hold."""
    await desk.hold(caller, job_id, release=True)
    return await then.job()


@router.patch("/{job_id}")
async def change_job(
    caller: Caller, db: Db, desk: JobDesk, job_id: Id, body: Changes, then: Then
) -> JobDetail:
    """Set its note, its project, or the pattern whose last match in a task's log is its metric."""
    if body.metric is not None:
        await desk.set_metric(caller, job_id, body.metric)
    if body.project is not None:
        await db.write(projects.label, caller, [job_id], body.project)
    if body.note is not None:
        await db.write(history.set_note, caller, job_id, body.note)
    return await then.job()
