from datetime import datetime
from enum import StrEnum

from sqlalchemy import Index, UniqueConstraint
from sqlmodel import Field, SQLModel

from app.accounts.models import Secret
from app.db import Row, now


class Event(StrEnum):
    START = "start"
    END = "end"
    FAILURE = "failure"
    IDLE_GPU = "idle_gpu"
    DIGEST = "digest"
    # A test, word that notifications do not arrive, or something from a colleague.
    NOTICE = "notice"

    @property
    def is_urgent(self) -> bool:
        return self in (Event.FAILURE, Event.IDLE_GPU)


class Channel(StrEnum):
    PAGE = "page"
    MAIL = "mail"
    CHAT = "chat"


class Notification(Row, table=True):
    """Kept even if nobody wanted it, so that its key is never told later."""

    __table_args__ = (
        UniqueConstraint("person_id", "key"),
        Index(None, "person_id", "listed"),
        Index(None, "person_id", "unread"),
    )

    person_id: int = Field(foreign_key="person.id")
    key: str
    event: Event
    title: str
    body: str
    path: str
    listed: bool = False
    unread: bool = False
    created_at: datetime = Field(default_factory=now)

    def show_in_page(self) -> None:
        if not self.listed:
            self.listed = self.unread = True


class Choice(SQLModel, table=True):
    """Overrides a default."""

    person_id: int = Field(foreign_key="person.id", primary_key=True)
    event: Event = Field(primary_key=True)
    channel: Channel = Field(primary_key=True)
    wanted: bool


class Destination(Secret, table=True):
    """A mail address or a chat's URL, and how sending there has gone."""

    channel: Channel
    label: str  # Safe to show.
    added_at: datetime = Field(default_factory=now)
    not_before: datetime = Field(default_factory=now)
    delivered_at: datetime | None = None
    failures: int = 0  # In a row.
    problem: str | None = None


class Delivery(SQLModel, table=True):
    """A notification that a destination has yet to get."""

    destination_id: int = Field(foreign_key="destination.id", primary_key=True, ondelete="CASCADE")
    notification_id: int = Field(foreign_key="notification.id", primary_key=True)
