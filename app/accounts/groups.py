"""Who is in which group, and who leads it. Only those who have accepted are members."""

from collections.abc import Sequence

from sqlmodel import Session, col, select
from sqlmodel.sql.expression import SelectOfScalar

from app.accounts.models import Group, Membership, Person
from app.errors import Forbidden, NotFound


def groups_of(session: Session, person: Person) -> Sequence[Group]:
    return session.exec(_groups(person)).all()


def groups_led_by(session: Session, person: Person) -> Sequence[Group]:
    return session.exec(_groups(person).where(Membership.leads)).all()


def members_of(session: Session, group_id: int) -> Sequence[Person]:
    """Its active members, among whom are its leaders."""
    return session.exec(_members(group_id)).all()


def leaders_of(session: Session, group_id: int) -> Sequence[Person]:
    return session.exec(_members(group_id).where(Membership.leads)).all()


def membership_of(session: Session, person: Person, group_id: int) -> Membership | None:
    query = select(Membership).filter_by(person_id=person.id, group_id=group_id)
    return session.exec(query).first()


def own_group(session: Session, person: Person, group_id: int) -> Group:
    if not membership_of(session, person, group_id):
        raise NotFound("You are in no such group.")
    return session.get_one(Group, group_id)


def led_group(session: Session, person: Person, group_id: int) -> Group:
    group = own_group(session, person, group_id)
    if group not in groups_led_by(session, person):
        raise Forbidden(f"Only a supervisor of {group.name} can do this.")
    return group


def _groups(person: Person) -> SelectOfScalar[Group]:
    query = select(Group).join(Membership).where(Membership.person_id == person.id)
    return query.order_by(Group.name)


def _members(group_id: int) -> SelectOfScalar[Person]:
    query = select(Person).join(Membership, col(Membership.person_id) == Person.id)
    return query.where(Membership.group_id == group_id, Person.active).order_by(Person.name)
