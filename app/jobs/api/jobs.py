from datetime import datetime
from typing import Annotated, Self

from fastapi import APIRouter, Header, Query, Request
from pydantic import BaseModel, model_validator

from app.accounts.access import Caller
from app.clusters import connections
from app.clusters.links import MemberLinks
from app.clusters.profiles import Sites
from app.composer import importing
from app.jobs import drafts, records
from app.jobs.desk import JobDesk
from app.jobs.models import Job
from app.schedulers.reports import State
from app.spec.findings import Finding
from app.spec.job import JobSpec
from app.spec.resources import Resources
from app.spec.values import Line, Text, Value
from app.web.forms import LARGEST_ID, Id
from app.web.listing import Listing
from app.web.services import Db

router = APIRouter(prefix="/jobs", tags=["jobs"])


class JobIn(Value):
    cluster: str
    spec: JobSpec | None = None
    script: str | None = None
    path: Line | None = None  # Of a script on the cluster.

    # For a script.
    folder: Line | None = None
    arguments: list[Text] = []
    overrides: Resources | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if [self.spec, self.script, self.path].count(None) != 2:
            raise ValueError("Give one of `spec`, `script` and `path`.")
        if self.spec and (self.folder or self.arguments or self.overrides):
            raise ValueError("`folder`, `arguments` and `overrides` are for scripts.")
        return self


class JobOut(BaseModel):
    id: int
    cluster: str
    scheduler_id: str | None
    name: str
    state: State
    scheduler_state: str | None
    reason: str | None
    exit_code: int | None
    tasks: dict[State, int]
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    diagnosis: None = None

    @classmethod
    def of(cls, job: Job, cluster: str, **more: object) -> Self:
        return cls.model_validate({**job.model_dump(), "cluster": cluster, **more})


class JobDetail(JobOut):
    script: str
    spec: dict[str, object] | None
    commit: str | None
    had_changes: bool | None
    code_copy: str | None
    results: str | None
    results_saved: dict[str, int]


class Submitted(JobOut):
    findings: list[Finding]


@router.post("", status_code=201)
async def submit_job(
    caller: Caller,
    db: Db,
    desk: JobDesk,
    links: MemberLinks,
    sites: Sites,
    body: JobIn,
    idempotency_key: Annotated[str | None, Header(max_length=255)] = None,
) -> Submitted:
    """Submit a spec or a script. Repeating an Idempotency-Key returns the job that it made."""
    seat = await db.read(connections.working_seat, caller, body.cluster)
    if body.spec:
        draft = drafts.from_spec(sites, seat, body.spec)
    else:
        script, folder = body.script or "", None
        if body.path:
            script, folder = await importing.fetch(links, sites, seat, body.path)
        folder = body.folder or folder
        draft = drafts.from_script(sites, seat, script, folder, body.arguments, body.overrides)
    job = await desk.submit(caller, draft, idempotency_key or None)
    notices = [Finding(severity="info", message=job.notice)] if job.notice else []
    return Submitted.of(job, seat.cluster.name, findings=[*draft.findings, *notices])


@router.get("")
async def list_jobs(
    request: Request,
    caller: Caller,
    db: Db,
    state: State | None = None,
    before: Annotated[int | None, Query(ge=1, le=LARGEST_ID)] = None,
    limit: Annotated[int, Query(ge=1, le=500)] = records.PAGE,
) -> Listing[JobOut]:
    """Your jobs, newest first."""
    rows, last = await db.read(records.list_jobs, caller, [state] if state else [], before, limit)
    following = f"{request.url.path}?{request.url.include_query_params(before=last).query}"
    return Listing(items=[JobOut.of(*row) for row in rows], next=following if last else None)


@router.get("/{job_id}")
async def get_job(caller: Caller, db: Db, job_id: Id) -> JobDetail:
    """One job, with its script as submitted."""
    own = await db.read(records.own_job, caller, job_id)
    source = await db.read(records.source_of, own.job)
    return JobDetail.of(
        own.job,
        own.seat.cluster.name,
        **source.model_dump(exclude={"id"}),
        results_saved=await db.read(records.results_saved, own.job),
    )


@router.post("/{job_id}/cancel")
async def cancel_job(
    caller: Caller, db: Db, desk: JobDesk, job_id: Id, now: bool = False
) -> JobDetail:
    """Ask for the job's end. With `now`, it gets no time to save its results."""
    await desk.cancel(caller, job_id, at_once=now)
    return await get_job(caller, db, job_id)
