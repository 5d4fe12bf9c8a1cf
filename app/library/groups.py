"""All that the library asks about groups and their supervisors."""

from collections.abc import Sequence

from sqlmodel import Session, col, select

from app.accounts.models import Group, Membership, Person, Role
from app.errors import Invalid


def of(session: Session, person: Person) -> Sequence[Group]:
    query = select(Group).join(Membership).where(Membership.person_id == person.id)
    return session.exec(query.order_by(Group.name)).all()


def ids_of(session: Session, person: Person) -> list[int]:
    return [group.id for group in of(session, person)]


def led_by(session: Session, person: Person) -> Sequence[Group]:
    return of(session, person) if person.role is Role.SUPERVISOR else []


def members(session: Session, group_ids: Sequence[int]) -> Sequence[Person]:
    query = select(Person).join(Membership).where(col(Membership.group_id).in_(group_ids))
    return session.exec(query.where(Person.active).distinct().order_by(Person.name)).all()


def supervisors_of(session: Session, person: Person) -> list[Person]:
    others = (one for one in members(session, ids_of(session, person)) if one.id != person.id)
    return [one for one in others if one.role is Role.SUPERVISOR]


def choose(among: Sequence[Group], name: str | None, field: str) -> Group:
    """The one named. With only one to choose from, it needs no naming."""
    found = [group for group in among if not name or group.name.lower() == name.lower()]
    if len(found) == 1:
        return found[0]
    names = ", ".join(group.name for group in among)
    message = f"Name one of your groups: {names}." if among else "You are in no group yet."
    raise Invalid(message, field=field)
