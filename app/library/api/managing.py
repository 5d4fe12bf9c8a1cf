"""What becomes of a template once it is saved."""

from fastapi import APIRouter

from app.accounts.access import Caller
from app.clusters.profiles import Sites
from app.library import authoring, sharing
from app.library.api.shapes import TemplateDetail, detail
from app.library.authoring import Author
from app.library.models import Visibility
from app.spec.values import Line, Value
from app.web.forms import AnyId, Id
from app.web.services import Db

router = APIRouter()


class Exposing(Value):
    share_anyway: bool = False


class ShareIn(Exposing):
    visibility: Visibility
    group: Line | None = None


class RestoreIn(Exposing):
    version: AnyId
    based_on: AnyId


class HandOnIn(Exposing):
    to: Line


class CopyIn(Value):
    version: AnyId | None = None


class ArchiveIn(Value):
    archived: bool = True


class PinIn(Value):
    group: Line | None = None
    pinned: bool = True


@router.post("/{template_id}/share")
async def share_template(
    caller: Caller, db: Db, sites: Sites, template_id: Id, body: ShareIn
) -> TemplateDetail:
    author = await db.read(Author.of, sites, caller, share_anyway=body.share_anyway)
    audience = sharing.Audience(body.visibility, body.group)
    opened = await db.write(authoring.share, author, template_id, audience)
    return await db.read(detail, author, opened)


@router.post("/{template_id}/restore")
async def restore_version(
    caller: Caller, db: Db, sites: Sites, template_id: Id, body: RestoreIn
) -> TemplateDetail:
    author = await db.read(Author.of, sites, caller, share_anyway=body.share_anyway)
    opened = await db.write(authoring.restore, author, template_id, body.version, body.based_on)
    return await db.read(detail, author, opened)


@router.post("/{template_id}/copy", status_code=201)
async def copy_template(
    caller: Caller, db: Db, sites: Sites, template_id: Id, body: CopyIn | None = None
) -> TemplateDetail:
    opened = await db.write(authoring.copy, caller, template_id, body.version if body else None)
    return await db.read(detail, await db.read(Author.of, sites, caller), opened)


@router.post("/{template_id}/hand-on", status_code=204)
async def hand_on(caller: Caller, db: Db, sites: Sites, template_id: Id, body: HandOnIn) -> None:
    author = await db.read(Author.of, sites, caller, share_anyway=body.share_anyway)
    await db.write(authoring.hand_on, author, template_id, body.to)


@router.post("/{template_id}/take-over", status_code=204)
async def take_over(caller: Caller, db: Db, template_id: Id) -> None:
    """As a supervisor or administrator, become the author in place of a deactivated one."""
    await db.write(sharing.take_over, caller, template_id)


@router.post("/{template_id}/archive", status_code=204)
async def archive(caller: Caller, db: Db, template_id: Id, body: ArchiveIn | None = None) -> None:
    await db.write(sharing.archive, caller, template_id, (body or ArchiveIn()).archived)


@router.post("/{template_id}/pin", status_code=204)
async def pin(caller: Caller, db: Db, template_id: Id, body: PinIn | None = None) -> None:
    body = body or PinIn()
    await db.write(sharing.pin, caller, template_id, body.group, body.pinned)


@router.delete("/{template_id}", status_code=204)
async def delete_template(caller: Caller, db: Db, template_id: Id) -> None:
    """Its jobs keep their scripts, and the name and version that they came from."""
    await db.write(sharing.remove, caller, template_id)
