"""The list of pipelines, and one pipeline with its live graph."""

from typing import Annotated

from fastapi import APIRouter, Depends, Form, Request, Response

from app.accounts.access import Viewer
from app.clusters import connections
from app.clusters.alerts import Seats
from app.clusters.profiles import Sites
from app.db import now
from app.errors import BatchdeckError
from app.jobs.following import Tracking
from app.library import catalogue
from app.pipelines import layout, progress, resuming
from app.pipelines.blueprint import Blueprint
from app.pipelines.launching import Launching
from app.web.forms import AnyId, Id
from app.web.rendering import redirect, render
from app.web.services import Db

FAILURES_SHOWN = 5

router = APIRouter(prefix="/pipelines")


class PipelinePage:
    def __init__(
        self, request: Request, viewer: Viewer, db: Db, sites: Sites, pipeline_id: Id
    ) -> None:
        self.request, self.viewer, self.db, self.sites = request, viewer, db, sites
        self.id, self.address = pipeline_id, f"/pipelines/{pipeline_id}"

    async def show(self, error: BatchdeckError | None = None) -> Response:
        current = await self.db.read(progress.own, self.viewer, self.id)
        seat = await self.db.read(connections.seat_at, self.viewer, current.cluster)
        failed = current.failed[:FAILURES_SHOWN]
        return render(
            self.request,
            "pipelines/pipeline.html",
            error=error,
            here=self.address,
            current=current,
            drawing=layout.draw(current.nodes),
            repairs=await self.db.read(resuming.repairs, self.sites, self.viewer, failed),
            failed=failed,
            seat=seat,
            explain=self.sites.scheduler(seat.cluster).explain,
            now=now(),
        )


Page = Annotated[PipelinePage, Depends()]


@router.get("")
async def listing(
    request: Request,
    viewer: Viewer,
    seats: Seats,
    db: Db,
    tracking: Tracking,
    before: AnyId | None = None,
) -> Response:
    tracking.look(seats)
    found, last = await db.read(progress.latest, viewer, before)
    saved, _ = await db.read(catalogue.find, viewer, kind=Blueprint.kind)
    return render(request, "pipelines/list.html", found=found, last=last, saved=saved, now=now())


@router.get("/{pipeline_id}")
async def show(page: Page, seats: Seats, tracking: Tracking) -> Response:
    tracking.look(seats)
    return await page.show()


@router.post("/{pipeline_id}/cancel")
async def cancel(page: Page, launcher: Launching) -> Response:
    try:
        await launcher.cancel(page.viewer, page.id)
    except BatchdeckError as error:
        return await page.show(error)
    return redirect(page.address)


@router.post("/{pipeline_id}/resume")
async def resume(
    page: Page, launcher: Launching, repair: Annotated[bool, Form()] = False
) -> Response:
    try:
        await launcher.resume(page.viewer, page.id, repair=repair)
    except BatchdeckError as error:
        return await page.show(error)
    return redirect(page.address)
