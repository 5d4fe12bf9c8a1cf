from dataclasses import replace
from typing import Self

from fastapi import APIRouter
from pydantic import Field, model_validator

from app.accounts.access import Caller
from app.accounts.models import Person
from app.clusters import connections
from app.clusters.links import MemberLinks
from app.clusters.profiles import Sites
from app.composer import importing
from app.jobs import again, drafts, records, waiting
from app.jobs.api.shapes import Submitted
from app.jobs.desk import Desk, JobDesk
from app.jobs.drafts import Draft, Origin
from app.spec.findings import Finding
from app.spec.job import JobSpec
from app.spec.resources import Resources
from app.spec.values import Line, Text, Value
from app.web.forms import Id, IdempotencyKey
from app.web.services import Db

router = APIRouter(prefix="/jobs", tags=["jobs"])


class JobIn(Value):
    cluster: str
    spec: JobSpec | None = None
    script: str | None = None
    path: Line | None = None  # Of a script on the cluster.

    after: list[waiting.Parent] = Field(default=[], max_length=waiting.MOST_PARENTS)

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


class AgainIn(Value):
    repair: bool = False
    tasks: again.Tasks = "all"
    task: int | None = None  # Whose cause to repair, in an array.


@router.post("", status_code=201)
async def submit_job(
    caller: Caller,
    db: Db,
    desk: JobDesk,
    links: MemberLinks,
    sites: Sites,
    body: JobIn,
    idempotency_key: IdempotencyKey = None,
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
    if body.after:
        draft = await db.read(waiting.after, sites, caller, draft, body.after)
    return await _submit(caller, desk, draft, idempotency_key)


@router.post("/{job_id}/again", status_code=201)
async def run_again(
    caller: Caller,
    db: Db,
    desk: JobDesk,
    sites: Sites,
    job_id: Id,
    body: AgainIn | None = None,
    idempotency_key: IdempotencyKey = None,
) -> Submitted:
    """Submit it again: as it was, with its diagnosis's `repair`, or only its failed tasks."""
    own = await db.read(records.own_job, caller, job_id)
    seat = await db.read(connections.working_seat, caller, own.seat.cluster.name)
    rerun = await db.read(again.prepare, sites, own, **dict(body or AgainIn()))
    draft = rerun.request.draft(sites, seat)
    draft = replace(draft, findings=[*rerun.changes, *draft.findings], origin=Origin.of(own.job))
    return await _submit(caller, desk, draft, idempotency_key)


async def _submit(person: Person, desk: Desk, draft: Draft, key: str | None) -> Submitted:
    job = await desk.submit(person, draft, key or None)
    notices = [Finding(severity="info", message=job.notice)] if job.notice else []
    return Submitted.of(job, draft.seat.cluster.name, findings=[*draft.findings, *notices])
