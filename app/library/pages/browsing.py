"""The list of templates, and one template's history."""

from typing import Annotated, get_args

from fastapi import APIRouter, Form, Request, Response

from app.accounts.access import Viewer
from app.clusters.profiles import Sites
from app.errors import BatchdeckError
from app.library import authoring, catalogue, files, versions
from app.library.authoring import Author
from app.library.pages.frame import Page, TemplatePage
from app.web.forms import AnyId, Offset
from app.web.rendering import redirect, render
from app.web.services import Db

router = APIRouter(prefix="/templates")


@router.get("")
async def listing(
    request: Request,
    viewer: Viewer,
    db: Db,
    view: catalogue.View = "all",
    q: str = "",
    offset: Offset = 0,
) -> Response:
    entries, following = await db.read(catalogue.find, viewer, view, q, offset)
    return render(
        request,
        "library/list.html",
        entries=entries,
        following=following,
        views=get_args(catalogue.View),
        view=view,
        words=q,
    )


async def _history(page: TemplatePage, error: BatchdeckError | None = None) -> Response:
    history = await page.db.read(versions.history, page.viewer, page.template.id)
    before = next((v for v, _ in history if v.number < page.opened.version.number), None)
    changes = files.difference(before, page.document)
    return await page.show("history", error, history=history, before=before, changes=changes)


@router.get("/{template_id}/history")
async def history(page: Page) -> Response:
    return await _history(page)


@router.post("/{template_id}/restore")
async def restore(
    page: Page,
    sites: Sites,
    based_on: Annotated[AnyId, Form()],
    share_anyway: Annotated[bool, Form()] = False,
) -> Response:
    author = await page.db.read(Author.of, sites, page.viewer, share_anyway=share_anyway)
    number = page.opened.version.number
    try:
        await page.db.write(authoring.restore, author, page.template.id, number, based_on)
    except BatchdeckError as error:
        return await _history(page, error)
    return redirect(f"{page.address}/history")


@router.get("/{template_id}/export")
async def export(page: Page) -> Response:
    return files.download(page.document)
