"""The list of notifications, and the bell and toasts of every page."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from app.accounts.access import Viewer
from app.notifications import destinations, inbox
from app.web.changes import Updates
from app.web.forms import LARGEST_ID, AnyId, Id, Offset
from app.web.rendering import redirect, render
from app.web.security import local_path
from app.web.services import Db

MOST_TOASTS = 3

router = APIRouter(prefix="/notifications")


async def load_bell(request: Request, viewer: Viewer, db: Db) -> None:
    # htmx only ever replaces parts of a page, and previews ask at every keystroke.
    if "hx-request" not in request.headers:
        request.state.bell = await db.read(inbox.bell, viewer.id)


@router.get("")
async def show_all(
    request: Request,
    viewer: Viewer,
    db: Db,
    unread: bool = False,
    before: AnyId | None = None,
) -> Response:
    found, last = await db.read(inbox.newest, viewer.id, only_unread=unread, before=before)
    return render(
        request,
        "notifications/list.html",
        notifications=found,
        last=last,
        only_unread=unread,
        latest=(await db.read(inbox.bell, viewer.id)).latest,
        destinations=await db.read(destinations.held_by, viewer.id),
    )


@router.get("/news")
async def show_news(request: Request, viewer: Viewer, db: Db, after: Offset = 0) -> Response:
    """The count, and a toast for each of the newest that the page has not shown."""
    found, _ = await db.read(inbox.newest, viewer.id, only_unread=True, limit=MOST_TOASTS)
    fresh = [one for one in reversed(found) if one.id > after]
    return render(request, "notifications/news.html", fresh=fresh)


@router.post("/read")
async def mark_all_read(
    viewer: Viewer, db: Db, changes: Updates, up_to: Annotated[int, Form(ge=0, le=LARGEST_ID)]
) -> Response:
    await db.write(inbox.mark_all_read, viewer.id, up_to)
    changes.announce(viewer.id)
    return redirect("/notifications")


@router.post("/{notification_id}/read")
async def mark_read(
    viewer: Viewer,
    db: Db,
    changes: Updates,
    notification_id: Id,
    back: Annotated[str | None, Form()] = None,
) -> Response:
    await db.write(inbox.mark_read, viewer.id, notification_id)
    changes.announce(viewer.id)
    return redirect(local_path(back, "/notifications"))
