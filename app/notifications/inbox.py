"""A person's notifications in the page: listing them, counting them and marking them read."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlmodel import Session, bindparam, col, func, select, update

from app.errors import NotFound
from app.notifications.models import Notification

PAGE = 50

# Built once, since every page asks.
_UNREAD = select(func.count(), func.max(Notification.id)).filter_by(
    person_id=bindparam("person"), unread=True
)


@dataclass(frozen=True)
class Bell:
    unread: int
    latest: int  # The id of the newest unread one.

    @property
    def count(self) -> str:
        return "99+" if self.unread > 99 else str(self.unread or "")


def bell(session: Session, person_id: int) -> Bell:
    unread, latest = session.exec(_UNREAD, params={"person": person_id}).one()
    return Bell(unread, latest or 0)


def newest(
    session: Session,
    person_id: int,
    *,
    only_unread: bool = False,
    before: int | None = None,
    limit: int = PAGE,
) -> tuple[Sequence[Notification], int | None]:
    """One page, and the `before` of the next if there is one."""
    query = select(Notification).filter_by(person_id=person_id)
    query = query.filter_by(unread=True) if only_unread else query.filter_by(listed=True)
    if before:
        query = query.where(Notification.id < before)
    found = session.exec(query.order_by(col(Notification.id).desc()).limit(limit + 1)).all()
    return found[:limit], found[limit - 1].id if len(found) > limit else None


def mark_read(session: Session, person_id: int, notification_id: int) -> None:
    notification = session.get(Notification, notification_id)
    if not notification or notification.person_id != person_id:
        raise NotFound("You have no such notification.")
    notification.unread = False


def mark_all_read(session: Session, person_id: int, up_to: int) -> None:
    """`up_to` spares those that arrived after the person last looked."""
    unread = update(Notification).filter_by(person_id=person_id, unread=True)
    session.exec(unread.where(col(Notification.id) <= up_to).values(unread=False))
