"""One-time links, the only way into the portal from a browser."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from sqlmodel import Session, col, delete, select

from app.accounts import audit
from app.accounts.credentials import digest, new_secret
from app.accounts.models import Act, Invitation, Person, Role, Secret
from app.accounts.people import add_person, administrators, ensure_group
from app.db import now
from app.errors import NotFound

LIFETIME = timedelta(days=7)


def invite(session: Session, inviter: Person, role: Role, group: str, note: str) -> str:
    group_id = ensure_group(session, group).id if group.strip() else None
    audit.record(session, inviter.id, Act.ADMINISTRATION, f"Invited a new {role.label.lower()}.")
    return _issue(session, role=role, group_id=group_id, note=note[:200], invited_by=inviter.id)


def invite_to_choose_password(session: Session, person: Person) -> str:
    return _issue(session, role=person.role, note=person.name, person_id=person.id)


def first_run_link(session: Session) -> str | None:
    """A new link that creates the administrator, unless there is one. Older links lapse."""
    session.exec(delete(Invitation).filter_by(invited_by=None, person_id=None))
    return None if administrators(session) else _issue(session, role=Role.ADMIN)


def open_invitation(session: Session, secret: str) -> Invitation:
    query = select(Invitation).where(Invitation.digest == digest(secret))
    invitation = session.exec(query.where(col(Invitation.expires_at) > now())).first()
    if not invitation or not _still_backed(session, invitation):
        raise NotFound("This link has been used or has expired. Ask for a new one.")
    return invitation


def accept(session: Session, secret: str, name: str, password_hash: str | None) -> Person:
    invitation = open_invitation(session, secret)
    session.delete(invitation)
    if invitation.person_id is None:
        return add_person(session, name, invitation.role, password_hash, invitation.group_id)
    person = session.get_one(Person, invitation.person_id)
    person.password_hash = password_hash
    # Whoever made the link may be the one who has used it.
    for table in Secret.__subclasses__():
        session.exec(delete(table).filter_by(person_id=person.id))
    return person


def pending(session: Session) -> Sequence[Invitation]:
    query = select(Invitation).where(col(Invitation.expires_at) > now())
    return [found for found in session.exec(query) if _still_backed(session, found)]


def withdraw(session: Session, invitation_id: int) -> None:
    session.exec(delete(Invitation).filter_by(id=invitation_id))


def _issue(session: Session, **fields: Any) -> str:
    secret, stored = new_secret()
    session.add(Invitation(digest=stored, expires_at=now() + LIFETIME, **fields))
    return f"/join/{secret}"


def _still_backed(session: Session, invitation: Invitation) -> bool:
    """A link is worth no more than the standing of whoever made it."""
    if invitation.person_id:
        return session.get_one(Person, invitation.person_id).active
    admins = {admin.id for admin in administrators(session)}
    return invitation.invited_by in admins if invitation.invited_by else not admins
