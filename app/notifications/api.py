from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, ConfigDict

from app.accounts.access import Caller
from app.notifications import inbox
from app.notifications.models import Event
from app.web.changes import Updates
from app.web.forms import AnyId, Id
from app.web.listing import Listing, next_page
from app.web.services import Db

router = APIRouter(prefix="/notifications", tags=["notifications"])


class NotificationOut(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: int
    event: Event
    title: str
    body: str
    path: str
    unread: bool
    created_at: datetime


@router.get("")
async def list_notifications(
    request: Request,
    caller: Caller,
    db: Db,
    unread: bool = False,
    before: AnyId | None = None,
    limit: Annotated[int, Query(ge=1, le=500)] = inbox.PAGE,
) -> Listing[NotificationOut]:
    """Your notifications in the page, newest first. `unread` leaves out those you have read."""
    found, last = await db.read(
        inbox.newest, caller.id, only_unread=unread, before=before, limit=limit
    )
    items = [NotificationOut.model_validate(one) for one in found]
    return Listing(items=items, next=next_page(request, before=last))


@router.post("/{notification_id}/read", status_code=204)
async def mark_read(caller: Caller, db: Db, changes: Updates, notification_id: Id) -> None:
    """Mark one as read."""
    await db.write(inbox.mark_read, caller.id, notification_id)
    changes.announce(caller.id)
