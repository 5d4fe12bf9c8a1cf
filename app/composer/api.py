from fastapi import APIRouter
from pydantic import BaseModel

from app.accounts.access import Caller
from app.clusters import connections
from app.clusters.profiles import Sites
from app.jobs import drafts
from app.spec.findings import Finding
from app.spec.job import JobSpec
from app.spec.values import Value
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
