from datetime import datetime
from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel

from app.accounts import job_secrets
from app.accounts.access import Caller
from app.jobs.desk import JobDesk
from app.spec.values import Value
from app.vault import Vault
from app.web.listing import Listing
from app.web.services import Db, service

router = APIRouter(prefix="/secrets", tags=["secrets"])


class SecretIn(Value):
    value: str


class SecretOut(BaseModel):
    name: str
    saved_at: datetime


class Deleted(BaseModel):
    left_on: list[str]  # Clusters that did not answer, where its file may remain.


@router.get("")
async def list_secrets(caller: Caller, db: Db) -> Listing[SecretOut]:
    """The names of your secrets."""
    held = await db.read(job_secrets.held_by, caller.id)
    return Listing(items=[SecretOut(name=row.name, saved_at=row.saved_at) for row in held])


@router.put("/{name}", status_code=204)
async def save_secret(
    caller: Caller, db: Db, vault: Annotated[Vault, service(Vault)], name: str, body: SecretIn
) -> None:
    """Store a value that a spec can ask for under `secrets`."""
    await db.write(job_secrets.save, vault, caller, name, body.value)


@router.delete("/{name}")
async def delete_secret(caller: Caller, desk: JobDesk, name: str) -> Deleted:
    """Delete a secret here, and its file on your clusters."""
    return Deleted(left_on=await desk.delete_secret(caller, name))
