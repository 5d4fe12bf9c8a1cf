"""The mail addresses and chats that a person has added. Nothing ever shows a chat's URL again."""

from collections.abc import Sequence

from sqlmodel import Session, col, select

from app.errors import Invalid, NotFound
from app.notifications.models import Channel, Destination
from app.vault import Vault

MOST = 5


def held_by(session: Session, person_id: int) -> Sequence[Destination]:
    query = select(Destination).where(Destination.person_id == person_id)
    return session.exec(query.order_by(col(Destination.id))).all()


def add(
    session: Session, vault: Vault, person_id: int, channel: Channel, address: str, label: str
) -> Destination:
    held = held_by(session, person_id)
    if len(held) >= MOST:
        raise Invalid(f"You can have {MOST} destinations. Remove one first.", field=channel)
    if channel is Channel.MAIL and any(one.label == label for one in held):
        raise Invalid("You have added this address already.", field=channel)
    encrypted = vault.encrypt(address.encode())
    destination = Destination(
        person_id=person_id, channel=channel, label=label, encrypted=encrypted
    )
    session.add(destination)
    session.flush()
    return destination


def remove(session: Session, person_id: int, destination_id: int) -> None:
    destination = session.get(Destination, destination_id)
    if not destination or destination.person_id != person_id:
        raise NotFound("That has been removed already.")
    session.delete(destination)
