from datetime import datetime
from typing import Self

from fastapi import APIRouter, Request
from pydantic import BaseModel

from app.accounts.access import Caller
from app.clusters.profiles import Sites
from app.jobs.drafts import Origin
from app.jobs.models import Job
from app.library import access, running
from app.library.access import Opened
from app.library.authoring import Author, SaveOptions
from app.library.models import Visibility
from app.library.parameters import Answer
from app.library.sharing import Audience
from app.pipelines import progress, saving
from app.pipelines.blueprint import Blueprint
from app.pipelines.drafting import Order
from app.pipelines.launching import Launching
from app.pipelines.progress import Progress, Stage
from app.schedulers.dependencies import Outcome
from app.schedulers.reports import State
from app.spec.findings import Finding
from app.spec.values import Line, Value, Word
from app.web.forms import AnyId, Id, IdempotencyKey
from app.web.listing import Listing, next_page
from app.web.services import Db

router = APIRouter(prefix="/pipelines", tags=["pipelines"])


class Running(Value):
    cluster: str
    values: dict[str, Answer] = {}
    account: Word | None = None
    seen: str | None = None

    def order(self, blueprint: Blueprint, origin: Origin | None = None) -> Order:
        return Order(blueprint, self.cluster, self.values, self.account, self.seen, origin)


class Written(Blueprint):
    @property
    def blueprint(self) -> Blueprint:
        return Blueprint(**{name: getattr(self, name) for name in Blueprint.model_fields})


class PipelineIn(Written, Running):
    pass


class RunIn(Running):
    version: AnyId


class ResumeIn(Value):
    repair: bool = False
    changed: PipelineIn | None = None  # The same graph, with other commands, resources or values.


class Saving(SaveOptions, Written):
    pass


class TemplateIn(Saving):
    visibility: Visibility = Visibility.PRIVATE
    group: Line | None = None


class VersionIn(Saving):
    based_on: AnyId


class Saved(BaseModel):
    id: int
    version: int

    @classmethod
    def of(cls, opened: Opened) -> Self:
        return cls(id=opened.template.id, version=opened.version.number)


class Edge(BaseModel):
    job: int
    on: Outcome


class StepOut(BaseModel):
    """A step's job. `GET /jobs/{id}` has the rest."""

    id: int
    scheduler_id: str | None
    name: str
    state: State
    exit_code: int | None
    tasks: dict[State, int]
    started_at: datetime | None
    ended_at: datetime | None
    diagnosis: dict[str, object] | None
    step: str
    round: int | None
    skipped: bool
    after: list[Edge]

    @classmethod
    def of(cls, stage: Stage, jobs: list[Job]) -> Self:
        node = stage.node
        after = [Edge(job=jobs[parent].id, on=on) for parent, on in node.parents]
        own = {"step": node.name, "round": node.round, "skipped": stage.is_skipped, "after": after}
        return cls.model_validate(stage.job.model_dump() | own)


class Listed(BaseModel):
    id: int
    name: str
    cluster: str
    state: State
    steps: dict[str, int]  # Counted by state, or as `skipped`.
    problem: str | None
    created_at: datetime
    template_id: int | None
    template_version: int | None

    @classmethod
    def of(cls, current: Progress, **more: object) -> Self:
        summed = {"cluster": current.cluster, "state": current.state, "steps": current.counts}
        return cls.model_validate(current.pipeline.model_dump() | summed | more)


class PipelineOut(Listed):
    variables: dict[str, str]
    jobs: list[StepOut]
    findings: list[Finding] = []

    @classmethod
    def of(cls, current: Progress, **more: object) -> Self:
        jobs = [stage.job for stage in current.stages]
        return super().of(current, jobs=[StepOut.of(s, jobs) for s in current.stages], **more)


@router.post("", status_code=201)
async def submit_pipeline(
    caller: Caller,
    db: Db,
    launcher: Launching,
    body: PipelineIn,
    idempotency_key: IdempotencyKey = None,
) -> PipelineOut:
    """Submit every step, or none. Repeating an Idempotency-Key returns the earlier pipeline."""
    order = body.order(body.blueprint)
    made, findings = await launcher.start(caller, order, idempotency_key or None)
    return PipelineOut.of(await db.read(progress.own, caller, made), findings=findings)


@router.get("")
async def list_pipelines(
    request: Request, caller: Caller, db: Db, before: AnyId | None = None
) -> Listing[Listed]:
    found, last = await db.read(progress.latest, caller, before)
    return Listing(items=list(map(Listed.of, found)), next=next_page(request, before=last))


@router.post("/templates", status_code=201)
async def save_pipeline(caller: Caller, db: Db, sites: Sites, body: TemplateIn) -> Saved:
    """It becomes a template, which the calls under `/templates` read, share, export and delete."""
    author = await db.read(Author.of, sites, caller, **body.wishes)
    audience = Audience(body.visibility, body.group)
    return Saved.of(await db.write(saving.create, author, body.blueprint, audience, body.note))


@router.post("/templates/{template_id}/versions", status_code=201)
async def save_pipeline_version(
    caller: Caller, db: Db, sites: Sites, template_id: Id, body: VersionIn
) -> Saved:
    author = await db.read(Author.of, sites, caller, **body.wishes)
    return Saved.of(
        await db.write(saving.save, author, template_id, body.blueprint, body.based_on, body.note)
    )


@router.post("/templates/{template_id}/run", status_code=201)
async def run_saved_pipeline(
    caller: Caller,
    db: Db,
    launcher: Launching,
    template_id: Id,
    body: RunIn,
    idempotency_key: IdempotencyKey = None,
) -> PipelineOut:
    """What you have not seen gives 409, with its scripts and a `fingerprint` to send as `seen`."""
    opened = await db.read(access.opened, caller, template_id, body.version)
    order = body.order(Blueprint.of(opened.version), running.origin_of(opened))
    made, findings = await launcher.start(caller, order, idempotency_key or None)
    return PipelineOut.of(await db.read(progress.own, caller, made), findings=findings)


@router.get("/{pipeline_id}")
async def get_pipeline(caller: Caller, db: Db, pipeline_id: Id) -> PipelineOut:
    return PipelineOut.of(await db.read(progress.own, caller, pipeline_id))


@router.post("/{pipeline_id}/cancel")
async def cancel_pipeline(
    caller: Caller, db: Db, launcher: Launching, pipeline_id: Id
) -> PipelineOut:
    await launcher.cancel(caller, pipeline_id)
    return await get_pipeline(caller, db, pipeline_id)


@router.post("/{pipeline_id}/resume")
async def resume_pipeline(
    caller: Caller, db: Db, launcher: Launching, pipeline_id: Id, body: ResumeIn | None = None
) -> PipelineOut:
    """Submit again what failed or was cancelled, and all that comes after it."""
    body = body or ResumeIn()
    changed = body.changed.order(body.changed.blueprint) if body.changed else None
    await launcher.resume(caller, pipeline_id, changed, repair=body.repair)
    return await get_pipeline(caller, db, pipeline_id)
