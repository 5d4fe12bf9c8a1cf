"""What the buttons on the pages of jobs do."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from app.accounts.access import Viewer
from app.errors import BatchdeckError, Invalid
from app.jobs import history, overview, projects
from app.jobs.desk import JobDesk
from app.jobs.pages.job import Page
from app.web.forms import AnyId, Id, Typed
from app.web.rendering import back
from app.web.services import Db

Ticked = Annotated[list[AnyId] | None, Form(max_length=1000)]

router = APIRouter()


@router.post("/jobs/cancel")
async def cancel_selection(
    request: Request, viewer: Viewer, desk: JobDesk, job: Ticked = None
) -> Response:
    if not job:
        raise Invalid("Tick the jobs to cancel.")
    await desk.cancel(viewer, job)
    return back(request, "/jobs")


@router.post("/jobs/dismiss")
async def dismiss(request: Request, viewer: Viewer, db: Db, job: Ticked = None) -> Response:
    await db.write(overview.dismiss, viewer, job or [])
    return back(request, "/")


@router.post("/jobs/project")
async def label_selection(
    request: Request, viewer: Viewer, db: Db, job: Ticked = None, project: Typed = ""
) -> Response:
    if not job:
        raise Invalid("Tick the jobs to put in the project.")
    await db.write(projects.label, viewer, job, project)
    return back(request, "/usage/jobs")


@router.post("/jobs/{job_id}/cancel")
async def cancel(
    request: Request,
    viewer: Viewer,
    desk: JobDesk,
    job_id: Id,
    at_once: Annotated[bool, Form()] = False,
) -> Response:
    await desk.cancel(viewer, [job_id], at_once=at_once)
    return back(request, f"/jobs/{job_id}")


@router.post("/jobs/{job_id}/cancel-tasks")
async def cancel_tasks(
    request: Request,
    viewer: Viewer,
    desk: JobDesk,
    job_id: Id,
    task: Annotated[list[int] | None, Form()] = None,
) -> Response:
    await desk.cancel_tasks(viewer, job_id, task or [])
    return back(request, f"/jobs/{job_id}")


@router.post("/jobs/{job_id}/hold")
async def hold(
    request: Request,
    viewer: Viewer,
    desk: JobDesk,
    job_id: Id,
    release: Annotated[bool, Form()] = False,
) -> Response:
    await desk.hold(viewer, job_id, release=release)
    return back(request, f"/jobs/{job_id}")


@router.post("/jobs/{job_id}/note")
async def set_note(page: Page, viewer: Viewer, job_id: Id, note: Typed = "") -> Response:
    try:
        await page.db.write(history.set_note, viewer, job_id, note)
    except Invalid as error:
        return await page.show(error, note=note)
    return back(page.request, f"/jobs/{job_id}")


@router.post("/jobs/{job_id}/project")
async def set_project(page: Page, viewer: Viewer, job_id: Id, project: Typed = "") -> Response:
    try:
        await page.db.write(projects.label, viewer, [job_id], project)
    except Invalid as error:
        return await page.show(error, project=project)
    return back(page.request, f"/jobs/{job_id}")


@router.post("/jobs/{job_id}/metric")
async def set_metric(
    page: Page, viewer: Viewer, desk: JobDesk, job_id: Id, pattern: Typed = ""
) -> Response:
    try:
        await desk.set_metric(viewer, job_id, pattern)
    except BatchdeckError as error:
        return await page.show(Invalid(error.message, field="pattern"), pattern=pattern)
    return back(page.request, f"/jobs/{job_id}")
