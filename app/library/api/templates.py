"""Saving and reading templates and their versions."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel

from app.accounts.access import Caller
from app.clusters.links import MemberLinks
from app.clusters.profiles import Sites
from app.composer import collecting
from app.library import access, authoring, catalogue, files, versions
from app.library.api.shapes import Listed, TemplateDetail, detail
from app.library.authoring import Author, SaveOptions
from app.library.content import Content
from app.library.documents import Document
from app.library.models import Visibility
from app.library.sharing import Audience
from app.spec.values import Line, Value
from app.web.forms import AnyId, Id, Offset
from app.web.listing import Listing, next_page
from app.web.services import Db

AtVersion = Annotated[AnyId | None, Query(description="By default the latest.")]

router = APIRouter()


class Saving(SaveOptions, Content):
    @property
    def content(self) -> Content:
        return Content(**{name: getattr(self, name) for name in Content.model_fields})


class TemplateIn(Saving):
    visibility: Visibility = Visibility.PRIVATE
    group: Line | None = None  # Needed only by a member of several.


class VersionIn(Saving):
    based_on: AnyId


class VersionOut(BaseModel):
    number: int
    note: str
    saved_by: str | None
    saved_at: datetime


class FolderIn(Value):
    cluster: str
    path: Line


@router.post("", status_code=201)
async def create_template(caller: Caller, db: Db, sites: Sites, body: TemplateIn) -> TemplateDetail:
    author = await db.read(Author.of, sites, caller, **body.wishes)
    audience = Audience(body.visibility, body.group)
    opened = await db.write(authoring.create, author, body.content, audience, body.note)
    return await db.read(detail, author, opened)


@router.get("")
async def list_templates(
    request: Request,
    caller: Caller,
    db: Db,
    view: catalogue.View = "all",
    q: str = "",
    offset: Offset = 0,
) -> Listing[Listed]:
    entries, following = await db.read(catalogue.find, caller, view, q, offset)
    items = [
        Listed.of(e.template, author=e.author, group=e.group, pinned=e.pinned, runs=e.tally.runs)
        for e in entries
    ]
    return Listing(items=items, next=next_page(request, offset=following))


@router.post("/import")
async def import_template(request: Request, caller: Caller, db: Db, sites: Sites) -> TemplateDetail:
    """The body is an exported file. It updates your template of that name, if you have one."""
    author = await db.read(Author.of, sites, caller)
    content = files.read(await request.body())
    template, _ = await db.write(authoring.bring_in, author, content, "a file")
    return await db.read(detail, author, await db.read(access.opened, caller, template.id))


@router.post("/import-folder")
async def import_folder(
    caller: Caller, db: Db, sites: Sites, links: MemberLinks, body: FolderIn
) -> Listing[collecting.Collected]:
    """Make a private template of each script and exported file in a folder on the cluster."""
    found = await collecting.from_folder(db, links, sites, caller, body.cluster, body.path)
    return Listing(items=found)


@router.get("/{template_id}")
async def get_template(
    caller: Caller, db: Db, sites: Sites, template_id: Id, version: AtVersion = None
) -> TemplateDetail:
    opened = await db.read(access.opened, caller, template_id, version)
    return await db.read(detail, await db.read(Author.of, sites, caller), opened)


@router.get("/{template_id}/export")
async def export_template(
    caller: Caller, db: Db, template_id: Id, version: AtVersion = None
) -> Response:
    opened = await db.read(access.opened, caller, template_id, version)
    return files.download(Document.of(opened.version))


@router.get("/{template_id}/versions")
async def list_versions(caller: Caller, db: Db, template_id: Id) -> Listing[VersionOut]:
    history = await db.read(versions.history, caller, template_id)
    items = [
        VersionOut(number=version.number, note=version.note, saved_by=by, saved_at=version.saved_at)
        for version, by in history
    ]
    return Listing(items=items)


@router.post("/{template_id}/versions", status_code=201)
async def save_version(
    caller: Caller, db: Db, sites: Sites, template_id: Id, body: VersionIn
) -> TemplateDetail:
    """Replace all that it holds. 409 if `based_on` is no longer the latest version."""
    author = await db.read(Author.of, sites, caller, **body.wishes)
    opened = await db.write(
        authoring.save, author, template_id, body.content, body.based_on, body.note
    )
    return await db.read(detail, author, opened)
