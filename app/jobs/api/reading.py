from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import AwareDatetime

from app.accounts.access import Caller
from app.clusters import connections
from app.clusters.profiles import Sites
from app.jobs import again, history, records, tasks
from app.jobs.api.logs import Task
from app.jobs.api.shapes import JobDetail, JobOut, RunOut, TaskOut
from app.jobs.efficiency import Efficiency
from app.jobs.following import Tracking
from app.schedulers.reports import State
from app.web.forms import AnyId, Id, Offset
from app.web.listing import Listing, next_page
from app.web.services import Db

router = APIRouter(prefix="/jobs", tags=["jobs"])

TASKS_PER_PAGE = 1000


@router.get("")
async def list_jobs(
    request: Request,
    caller: Caller,
    db: Db,
    tracking: Tracking,
    q: str = "",
    state: State | None = None,
    cluster: str = "",
    from_shell: bool | None = None,
    since: AwareDatetime | None = None,
    until: AwareDatetime | None = None,
    before: AnyId | None = None,
    limit: Annotated[int, Query(ge=1, le=500)] = history.PAGE,
) -> Listing[JobOut]:
    """Your jobs, newest first. `q` searches names, scripts and notes."""
    tracking.look(await db.read(connections.seats_of, caller))
    wanted = history.Filter(q, [state] if state else [], cluster, from_shell, since, until)
    rows, last = await db.read(history.list_jobs, caller, wanted, before, limit)
    return Listing(items=[JobOut.of(*row) for row in rows], next=next_page(request, before=last))


@router.get("/{job_id}")
async def get_job(
    caller: Caller, db: Db, sites: Sites, tracking: Tracking, job_id: Id
) -> JobDetail:
    """One job, with its script as submitted."""
    own = await db.read(records.own_job, caller, job_id)
    if await tracking.catch_up(own):
        own = await db.read(records.own_job, caller, job_id)
    source = await db.read(records.source_of, own.job)
    repair = await db.read(again.offered_repair, sites, own) if own.job.diagnosis else None
    return JobDetail.of(
        own.job,
        own.seat.cluster.name,
        **source.model_dump(exclude={"id"}),
        explanation=own.why_it_waits(sites),
        repair=repair.summary if repair else None,
        results_saved=await db.read(records.results_saved, own.job),
    )


@router.get("/{job_id}/tasks")
async def list_tasks(
    request: Request,
    caller: Caller,
    db: Db,
    sites: Sites,
    job_id: Id,
    sort: str = "task",
    state: State | None = None,
    offset: Offset = 0,
) -> Listing[TaskOut]:
    """An array's tasks. Sort by a field or by `$PARAMETER`, with `-` before it for descending."""
    own = await db.read(records.own_job, caller, job_id)
    end = offset + TASKS_PER_PAGE
    table = await db.read(tasks.table, sites, own, state, sort, slice(offset, end))
    return Listing(
        items=[TaskOut(**r._asdict(), parameters=table.values(r)) for r in table.rows],
        next=next_page(request, offset=end if end < table.total else None),
    )


@router.get("/{job_id}/runs")
async def list_runs(view: Task, db: Db, tracking: Tracking) -> Listing[RunOut]:
    """Each attempt of the job or of one task, with what it was given and what it used."""
    tracking.view(view.own)
    runs = await db.read(records.attempts, view.own.job, view.task)
    return Listing(
        items=[RunOut(**run.model_dump(), efficiency=Efficiency.of(run)) for run in runs]
    )
