"""Which events a person wants to hear of, and by which channels."""

from collections.abc import Mapping

from sqlmodel import Session, select

from app.accounts.models import Person, Role
from app.notifications.models import Channel, Choice, Event

# Mail and chat stay silent until the person adds a destination, so they can be on from the start.
DEFAULTS = {
    Event.START: {Channel.PAGE},
    Event.END: set(Channel),
    Event.FAILURE: set(Channel),
    Event.IDLE_GPU: set(Channel),
    Event.DIGEST: {Channel.PAGE, Channel.MAIL},
    Event.NOTICE: {Channel.PAGE},
}


def events_for(person: Person) -> list[Event]:
    """Those that this person has a say in."""
    digest = [] if person.role is Role.MEMBER else [Event.DIGEST]
    return [Event.START, Event.END, Event.FAILURE, Event.IDLE_GPU, *digest]


def wanted_by(session: Session, person_id: int) -> dict[Event, set[Channel]]:
    wanted = {event: set(channels) for event, channels in DEFAULTS.items()}
    for choice in session.exec(select(Choice).where(Choice.person_id == person_id)):
        if choice.wanted:
            wanted[choice.event].add(choice.channel)
        else:
            wanted[choice.event].discard(choice.channel)
    return wanted


def save(session: Session, person_id: int, answers: Mapping[tuple[Event, Channel], bool]) -> None:
    for (event, channel), wanted in answers.items():
        session.merge(Choice(person_id=person_id, event=event, channel=channel, wanted=wanted))
