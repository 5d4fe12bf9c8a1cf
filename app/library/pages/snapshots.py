"""Asking for help with a job, and looking at one that a colleague has shared."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from app.accounts.access import Viewer
from app.errors import BatchdeckError
from app.library import snapshots
from app.library.models import Snapshot
from app.library.snapshots import Snapshots
from app.web.forms import Id, Typed
from app.web.rendering import redirect, render
from app.web.services import Db

router = APIRouter()


async def _take(
    viewer: Viewer, db: Db, camera: Snapshots, job_id: Id, task: int | None = None
) -> Snapshot:
    return await camera.take(await db.read(snapshots.task_to_show, viewer, job_id, task))


@dataclass
class SharePage:
    request: Request
    viewer: Viewer
    db: Db
    taken: Annotated[Snapshot, Depends(_take)]

    async def show(self, error: BatchdeckError | None = None, **typed: str) -> Response:
        return render(
            self.request,
            "library/share_job.html",
            error=error,
            typed=typed,
            snapshot=self.taken,
            audiences=await self.db.read(snapshots.audiences, self.viewer),
            earlier=await self.db.read(snapshots.visible_to, self.viewer, job_id=self.taken.job_id),
        )


Page = Annotated[SharePage, Depends()]


@router.get("/jobs/{job_id}/share")
async def share_form(page: Page) -> Response:
    return await page.show()


@router.post("/jobs/{job_id}/share")
async def share(page: Page, to: Typed = "", question: Typed = "") -> Response:
    try:
        shared = await page.db.write(snapshots.share, page.viewer, page.taken, to, question)
    except BatchdeckError as error:
        return await page.show(error, to=to, question=question)
    return redirect(f"/snapshots/{shared.snapshot.id}")


@router.get("/snapshots")
async def listing(request: Request, viewer: Viewer, db: Db) -> Response:
    shared = await db.read(snapshots.visible_to, viewer)
    return render(request, "library/snapshots.html", shared=shared)


@router.get("/snapshots/{snapshot_id}")
async def show(request: Request, viewer: Viewer, db: Db, snapshot_id: Id) -> Response:
    shared = await db.read(snapshots.shared, viewer, snapshot_id)
    return render(request, "library/snapshot.html", **vars(shared))


@router.post("/snapshots/{snapshot_id}/take-back")
async def take_back(viewer: Viewer, db: Db, snapshot_id: Id) -> Response:
    await db.write(snapshots.take_back, viewer, snapshot_id)
    return redirect("/snapshots")
