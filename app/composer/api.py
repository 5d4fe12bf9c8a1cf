from typing import Self

from fastapi import APIRouter
from pydantic import BaseModel, model_validator

from app.accounts.access import Caller
from app.clusters import connections
from app.clusters.links import MemberLinks
from app.clusters.profiles import Sites
from app.composer import importing
from app.composer.preflight import Checking
from app.jobs import converting, drafts
from app.schedulers.reports import Estimate
from app.spec.findings import Finding
from app.spec.job import JobSpec
from app.spec.values import Line, Value
from app.web.services import Db

router = APIRouter(prefix="/scripts", tags=["scripts"])


class RenderIn(Value):
    cluster: str
    spec: JobSpec


class Rendered(BaseModel):
    script: str
    findings: list[Finding]


@router.post("/render")
async def render_script(caller: Caller, db: Db, sites: Sites, body: RenderIn) -> Rendered:
    """The script that submitting this spec would run."""
    seat = await db.read(connections.seat_at, caller, body.cluster)
    draft = drafts.from_spec(sites, seat, body.spec)
    return Rendered(script=draft.script, findings=draft.findings)


class CheckIn(Value):
    cluster: str
    spec: JobSpec | None = None
    script: str | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.spec is None) == (self.script is None):
            raise ValueError("Give either `spec` or `script`.")
        return self


class Checked(Rendered):
    estimate: Estimate | None


@router.post("/check")
async def check_script(
    caller: Caller, db: Db, sites: Sites, preflight: Checking, body: CheckIn
) -> Checked:
    """Also run ShellCheck, look for the job's paths, and ask the scheduler. Nothing is queued."""
    seat = await db.read(connections.working_seat, caller, body.cluster)
    if body.spec:
        draft = drafts.from_spec(sites, seat, body.spec)
    else:
        draft = drafts.from_script(sites, seat, body.script or "")
    verdict = await preflight.run(caller.id, draft)
    findings = [*draft.findings, *verdict.findings]
    return Checked(script=draft.script, findings=findings, estimate=verdict.estimate)


class ImportIn(Value):
    cluster: str
    script: str = ""  # Or an sbatch, srun or bsub command.
    path: Line | None = None


class Imported(BaseModel):
    spec: dict[str, object]
    findings: list[Finding]


@router.post("/import")
async def import_script(
    caller: Caller, db: Db, sites: Sites, links: MemberLinks, body: ImportIn
) -> Imported:
    """The spec that asks for what the script asks for."""
    seat = await db.read(connections.working_seat, caller, body.cluster)
    brought = await importing.bring(links, sites, seat, body.script, body.path)
    spec, findings = converting.as_spec(sites, seat, brought)
    return Imported(spec=spec.stored(), findings=findings)
