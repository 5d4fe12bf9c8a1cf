"""Letting someone back in. Anyone could hold the link, so it opens an emptied account."""

from collections.abc import Sequence

from sqlmodel import Session, delete, select

from app.accounts import audit, invitations, people
from app.accounts.models import Act, ApiToken, Invitation, Secret, SignIn
from app.clusters.models import Connection
from app.db import Row
from app.errors import Conflict


def reset(session: Session, name: str, by: int | None) -> tuple[str, Sequence[Connection]]:
    """The link's path, and the connections that are gone, whose links the caller must close."""
    person = people.person_named(session, name)
    if not person.active:
        raise Conflict(f"{person.name} is deactivated. Activate them first.")
    person.password_hash = person.sso_identity = None
    connections = session.exec(select(Connection).filter_by(person_id=person.id)).all()
    held: list[type[Row]] = [SignIn, ApiToken, Invitation, Connection, *Secret.__subclasses__()]
    for table in held:
        session.exec(delete(table).filter_by(person_id=person.id))
    audit.record(session, by, Act.ADMINISTRATION, f"Reset the sign-in of {person.name}.")
    return invitations.invite_to_choose_password(session, person), connections
