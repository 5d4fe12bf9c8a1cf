from datetime import datetime
from typing import Annotated, Self

from fastapi import APIRouter, Depends
from pydantic import BaseModel

from app.accounts.access import Caller
from app.jobs.output import TaskView
from app.library import snapshots
from app.library.snapshots import Shared, Snapshots
from app.schedulers.reports import State
from app.spec.values import Line, Text, Value
from app.web.forms import Id
from app.web.listing import Listing
from app.web.services import Db

router = APIRouter()


class SnapshotIn(Value):
    to: Line  # group:NAME or supervisor:NAME
    question: Text = ""


class SnapshotOut(BaseModel):
    id: int
    owner: str
    audience: str
    taken_at: datetime
    question: str
    name: str
    cluster: str
    task: int | None
    state: State
    exit_code: int | None

    @classmethod
    def of(cls, shared: Shared) -> Self:
        return cls.model_validate(shared.snapshot.model_dump() | vars(shared))


class SnapshotDetail(SnapshotOut):
    script: str
    logs: dict[str, str]
    diagnosis: dict[str, str] | None


async def _task(caller: Caller, db: Db, job_id: Id, task: int | None = None) -> TaskView:
    return await db.read(snapshots.task_to_show, caller, job_id, task)


@router.post("/jobs/{job_id}/snapshots", status_code=201)
async def share_job(
    caller: Caller,
    db: Db,
    camera: Snapshots,
    view: Annotated[TaskView, Depends(_task)],
    body: SnapshotIn,
) -> SnapshotDetail:
    taken = await camera.take(view)
    return SnapshotDetail.of(await db.write(snapshots.share, caller, taken, body.to, body.question))


@router.get("/snapshots")
async def list_snapshots(caller: Caller, db: Db) -> Listing[SnapshotOut]:
    return Listing(items=list(map(SnapshotOut.of, await db.read(snapshots.visible_to, caller))))


@router.get("/snapshots/{snapshot_id}")
async def get_snapshot(caller: Caller, db: Db, snapshot_id: Id) -> SnapshotDetail:
    return SnapshotDetail.of(await db.read(snapshots.shared, caller, snapshot_id))


@router.delete("/snapshots/{snapshot_id}", status_code=204)
async def take_back(caller: Caller, db: Db, snapshot_id: Id) -> None:
    await db.write(snapshots.take_back, caller, snapshot_id)
