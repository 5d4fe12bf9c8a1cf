"""The groups and supervisors that someone can share with."""

from collections.abc import Sequence
from itertools import chain

from sqlmodel import Session, col, select

from app.accounts import groups
from app.accounts.models import Group, Membership, Person
from app.errors import Invalid


def ids_of(session: Session, person: Person) -> list[int]:
    return [group.id for group in groups.groups_of(session, person)]


def as_audiences(session: Session, person: Person) -> dict[str, str]:
    """The person's groups as a form offers them, each with its label."""
    own = groups.groups_of(session, person)
    return {f"group:{group.name}": f"The group {group.name}" for group in own}


def members(session: Session, group_ids: Sequence[int]) -> Sequence[Person]:
    query = select(Person).join(Membership).where(col(Membership.group_id).in_(group_ids))
    return session.exec(query.where(Person.active).distinct().order_by(Person.name)).all()


def supervisors_of(session: Session, person: Person) -> list[Person]:
    leaders = (groups.leaders_of(session, group_id) for group_id in ids_of(session, person))
    others = {one.name: one for one in chain.from_iterable(leaders) if one.id != person.id}
    return [others[name] for name in sorted(others)]


def choose(among: Sequence[Group], name: str | None, field: str) -> Group:
    """The one named. With only one to choose from, it needs no naming."""
    found = [group for group in among if not name or group.name.lower() == name.lower()]
    if len(found) == 1:
        return found[0]
    names = ", ".join(group.name for group in among)
    message = f"Name one of your groups: {names}." if among else "You are in no group yet."
    raise Invalid(message, field=field)
