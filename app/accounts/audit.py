"""Who did what. Jobs and templates go by their numbers, since their names are private."""

from collections.abc import Sequence

from sqlmodel import Session, col, select

from app.accounts.models import Act, AuditEntry, Person

PAGE = 100


def record(session: Session, person_id: int | None, act: Act, text: str) -> None:
    """Without a person, it was done on the server's command line."""
    session.add(AuditEntry(person_id=person_id, act=act, text=text))


def entries(
    session: Session, act: Act | None, name: str, before: int | None
) -> Sequence[tuple[AuditEntry, str | None]]:
    """A page of them and one more, newest first, each with its person's name."""
    query = select(AuditEntry, col(Person.name)).outerjoin(Person)
    if act:
        query = query.where(AuditEntry.act == act)
    if name:
        query = query.where(Person.name == name)
    if before:
        query = query.where(AuditEntry.id < before)
    return session.exec(query.order_by(col(AuditEntry.id).desc()).limit(PAGE + 1)).all()
