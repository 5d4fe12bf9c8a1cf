"""A template's settings, and the buttons above each of its pages."""

from typing import Annotated

from fastapi import APIRouter, Form, Response

from app.accounts import people
from app.clusters.profiles import Profiles, Sites
from app.errors import BatchdeckError
from app.library import access, authoring, sharing
from app.library.authoring import Author
from app.library.pages.frame import Page, TemplatePage
from app.web.forms import Typed
from app.web.rendering import redirect

Ticked = Annotated[bool, Form()]

router = APIRouter(prefix="/templates/{template_id}")


async def _settings(
    page: TemplatePage, profiles: Profiles, error: BatchdeckError | None = None, **typed: str
) -> Response:
    await page.db.read(access.own_template, page.viewer, page.template.id)
    author = await page.db.read(Author.of, profiles, page.viewer)
    everyone = await page.db.read(people.all_people)
    return await page.show(
        "settings",
        error,
        typed=typed,
        concerns=author.concerns(page.document),
        audiences=await page.db.read(sharing.audiences, page.viewer),
        colleagues=[one.name for one in everyone if one.active and one.id != page.viewer.id],
    )


@router.get("/settings")
async def settings(page: Page, sites: Sites) -> Response:
    return await _settings(page, sites)


@router.post("/share")
async def share(
    page: Page, sites: Sites, audience: Typed = "", share_anyway: Ticked = False
) -> Response:
    author = await page.db.read(Author.of, sites, page.viewer, share_anyway=share_anyway)
    try:
        chosen = sharing.Audience.parse(audience)
        await page.db.write(authoring.share, author, page.template.id, chosen)
    except BatchdeckError as error:
        return await _settings(page, sites, error, audience=audience)
    return redirect(page.address)


@router.post("/hand-on")
async def hand_on(
    page: Page, sites: Sites, to: Typed = "", share_anyway: Ticked = False
) -> Response:
    author = await page.db.read(Author.of, sites, page.viewer, share_anyway=share_anyway)
    try:
        await page.db.write(authoring.hand_on, author, page.template.id, to)
    except BatchdeckError as error:
        return await _settings(page, sites, error, to=to)
    return redirect("/templates")


@router.post("/take-over")
async def take_over(page: Page) -> Response:
    await page.db.write(sharing.take_over, page.viewer, page.template.id)
    return redirect(f"{page.address}/settings")


@router.post("/archive")
async def archive(page: Page, archived: Ticked = False) -> Response:
    await page.db.write(sharing.archive, page.viewer, page.template.id, archived)
    return redirect(page.address)


@router.post("/delete")
async def delete(page: Page) -> Response:
    await page.db.write(sharing.remove, page.viewer, page.template.id)
    return redirect("/templates")


@router.post("/copy")
async def copy(page: Page) -> Response:
    number = page.opened.version.number
    own = await page.db.write(authoring.copy, page.viewer, page.template.id, number)
    return redirect(f"/templates/{own.template.id}")


@router.post("/pin")
async def pin(page: Page, group: Typed = "", pinned: Ticked = False) -> Response:
    await page.db.write(sharing.pin, page.viewer, page.template.id, group, pinned)
    return redirect(page.address)
