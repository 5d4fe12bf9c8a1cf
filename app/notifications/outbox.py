"""Posting a notification. It is written in the caller's transaction, and sent after that."""

import uuid
from collections.abc import Collection, Iterable
from datetime import timedelta

from sqlmodel import Session, col, func, select

from app.accounts.models import Person
from app.db import now
from app.errors import TooManyAttempts
from app.notifications import choices, destinations
from app.notifications.models import Channel, Delivery, Destination, Event, Notification
from app.web.security import local_path

__all__ = ["SETTINGS_PATH", "Event", "post", "post_test", "take_recipients"]

SETTINGS_PATH = "/notifications/settings"
LONGEST_TITLE = 200
LONGEST_BODY = 8000
TESTS_AN_HOUR = 20


def post(
    session: Session, person_id: int, event: Event, *, key: str, title: str, body: str, path: str
) -> None:
    """Tell a person, at most once for each `key`, if they want to hear of such events.

    `title` and `body` are plain text, and `path` is a page of the portal.
    """
    told = session.exec(select(Notification.id).filter_by(person_id=person_id, key=key)).first()
    if told or not session.get_one(Person, person_id).active:
        return
    notification = Notification(
        person_id=person_id,
        key=key,
        event=event,
        title=" ".join(_printable(title).split())[:LONGEST_TITLE],
        body=_printable(body[:LONGEST_BODY]).strip(),
        path=local_path(path),
    )
    channels = choices.wanted_by(session, person_id)[event]
    if Channel.PAGE in channels:
        notification.show_in_page()
    held = destinations.held_by(session, person_id)
    _queue(session, notification, [one for one in held if one.channel in channels])


def post_test(session: Session, person: Person, only: Destination | None = None) -> None:
    """Try one destination, or the page and all of them, without waiting out any pause."""
    _limit_tests(session, person)
    notification = Notification(
        person_id=person.id,
        key=f"test:{uuid.uuid4()}",
        event=Event.NOTICE,
        title="A test from Batchdeck",
        body=f"Notifications for {person.name} arrive here.",
        path=SETTINGS_PATH,
    )
    if not only:
        notification.show_in_page()
    tried = [only] if only else destinations.held_by(session, person.id)
    for destination in tried:
        destination.not_before = now()
    _queue(session, notification, tried)


def take_recipients(session: Session) -> Collection[int]:
    """The people to whom this session has posted since it was last asked."""
    recipients: set[int] = session.info.pop(__name__, set())
    return recipients


def _limit_tests(session: Session, person: Person) -> None:
    """Nothing proves that an address is the person's own, so tests must not flood it."""
    recent = select(func.count()).where(
        Notification.person_id == person.id,
        col(Notification.key).startswith("test:"),
        Notification.created_at > now() - timedelta(hours=1),
    )
    if session.exec(recent).one() >= TESTS_AN_HOUR:
        raise TooManyAttempts(f"You can send {TESTS_AN_HOUR} tests an hour. Try again later.")


def _queue(session: Session, notification: Notification, to: Iterable[Destination]) -> None:
    session.add(notification)
    session.flush()
    session.add_all(Delivery(destination_id=one.id, notification_id=notification.id) for one in to)
    session.info.setdefault(__name__, set()).add(notification.person_id)


def _printable(text: str) -> str:
    return "".join(char if char.isprintable() or char == "\n" else " " for char in text)
