from fastapi import APIRouter
from pydantic import BaseModel

from app.accounts.access import Caller
from app.clusters.profiles import Sites
from app.jobs.desk import JobDesk
from app.library import running
from app.library.parameters import Answer
from app.schedulers.reports import State
from app.spec.findings import Finding
from app.spec.resources import Resources
from app.spec.values import Value
from app.web.forms import AnyId, Id, IdempotencyKey
from app.web.services import Db

router = APIRouter()


class RunIn(Value):
    cluster: str
    version: AnyId  # Required, so that a program never runs what was saved after it was written.
    values: dict[str, Answer | list[Answer]] = {}  # A list is swept over.
    overrides: Resources | None = None
    seen: str | None = None


class Started(BaseModel):
    id: int
    scheduler_id: str | None
    name: str
    state: State
    findings: list[Finding]


@router.post("/{template_id}/run", status_code=201)
async def run_template(
    caller: Caller,
    db: Db,
    desk: JobDesk,
    sites: Sites,
    template_id: Id,
    body: RunIn,
    idempotency_key: IdempotencyKey = None,
) -> Started:
    """A version that you have not seen gives 409, with its `script`, `diff` and `fingerprint`.

    Repeat the request with that fingerprint as `seen`.
    """
    if body.seen:
        await db.write(running.confirm, caller, template_id, body.version, body.seen)
    asked = (template_id, body.version, body.values, body.cluster, body.overrides)
    draft = await db.read(running.draft, sites, caller, *asked)
    job = await desk.submit(caller, draft, idempotency_key or None)
    return Started.model_validate(job.model_dump() | {"findings": draft.findings})
