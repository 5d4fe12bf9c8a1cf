"""What waits to be sent, and when each destination has its next turn."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlmodel import Session, col, delete, select

from app.accounts.models import Person
from app.db import now
from app.notifications import outbox
from app.notifications.models import Delivery, Destination, Event, Notification

# After a message, so that the rest of a burst goes as one.
PAUSE = timedelta(seconds=30)
BACK_OFF = [timedelta(minutes=minutes) for minutes in (0.5, 2, 5, 15, 30, 60)]
FAILURES_BEFORE_TELLING = 3
GIVE_UP_AFTER = timedelta(days=1)
LARGEST_BATCH = 1000


@dataclass(frozen=True)
class Batch:
    """Notifications that go to one destination as one message."""

    destination: Destination
    notifications: Sequence[Notification]


def turns(session: Session) -> dict[int, datetime]:
    """When each destination that is owed something may be tried."""
    owed = col(Destination.id).in_(select(Delivery.destination_id))
    query = select(Destination.id, Destination.not_before).join(Person).where(owed, Person.active)
    return dict(session.exec(query).all())


def batch_for(session: Session, destination_id: int) -> Batch | None:
    query = select(Notification).join(Delivery).where(Delivery.destination_id == destination_id)
    waiting = session.exec(query.order_by(col(Notification.id)).limit(LARGEST_BATCH)).all()
    destination = session.get(Destination, destination_id)
    return Batch(destination, waiting) if destination and waiting else None


def record(session: Session, batch: Batch, problem: str | None) -> None:
    """Note how an attempt went, and set the next turn."""
    destination = session.get(Destination, batch.destination.id)
    if not destination or destination.added_at != batch.destination.added_at:
        return  # Removed meanwhile. SQLite may have given its id to another.
    destination.problem = problem
    if problem:
        pause = BACK_OFF[min(destination.failures, len(BACK_OFF) - 1)]
        destination.failures += 1
        done = [one for one in batch.notifications if now() - one.created_at > GIVE_UP_AFTER]
        for undelivered in done:
            session.get_one(Notification, undelivered.id).show_in_page()
        if destination.failures == FAILURES_BEFORE_TELLING:
            _tell_of_failure(session, destination, problem)
    else:
        pause, done = PAUSE, list(batch.notifications)
        destination.failures, destination.delivered_at = 0, now()
    # Unless a test has asked for a turn meanwhile.
    if destination.not_before == batch.destination.not_before:
        destination.not_before = now() + pause
    settled = col(Delivery.notification_id).in_([one.id for one in done])
    session.exec(delete(Delivery).filter_by(destination_id=destination.id).where(settled))


def _tell_of_failure(session: Session, destination: Destination, problem: str) -> None:
    outbox.post(
        session,
        destination.person_id,
        Event.NOTICE,
        key=f"undelivered:{uuid.uuid4()}",
        title=f"Notifications are not reaching {destination.label}",
        body=f"{problem} Batchdeck keeps trying for a day.",
        path=outbox.SETTINGS_PATH,
    )
