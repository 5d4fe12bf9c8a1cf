"""People, their roles and their groups."""

import re
from collections import defaultdict
from collections.abc import Sequence

from sqlmodel import Session, col, func, select, update

from app.accounts import audit
from app.accounts.credentials import revoke_all
from app.accounts.models import Act, ApiToken, Group, Membership, Offer, Person, Role, SignIn
from app.errors import Conflict, Invalid, NotFound


def find_person(session: Session, name: str) -> Person | None:
    return session.exec(select(Person).where(Person.name == name.strip().lower())).first()


def person_named(session: Session, name: str) -> Person:
    if not (person := find_person(session, name)):
        raise NotFound(f"Nobody is called “{name}”.")
    return person


def all_people(session: Session) -> Sequence[Person]:
    return session.exec(select(Person).order_by(col(Person.active).desc(), Person.name)).all()


def administrators(session: Session) -> Sequence[Person]:
    return session.exec(select(Person).where(Person.role == Role.ADMIN, Person.active)).all()


def free_name(session: Session, name: str) -> str:
    name = name.strip().lower()
    if not re.fullmatch(r"[a-z0-9][a-z0-9._@-]{0,63}", name):
        message = "Use up to 64 letters (a to z), digits, dots and dashes, with no spaces."
        raise Invalid(message, field="name")
    if find_person(session, name):
        raise Conflict(f"The name “{name}” is taken. Choose another.", field="name")
    return name


def add_person(
    session: Session, name: str, role: Role, password_hash: str | None, group_id: int | None = None
) -> Person:
    person = Person(name=free_name(session, name), role=role, password_hash=password_hash)
    session.add(person)
    session.flush()
    if group_id:
        leads = role is Role.SUPERVISOR
        session.add(Membership(person_id=person.id, group_id=group_id, leads=leads))
    return person


def change_person(session: Session, name: str, *, role: Role, active: bool) -> Person:
    person = person_named(session, name)
    person.role, person.active = role, active
    if not administrators(session):
        raise Conflict("The portal needs an administrator. Appoint another one first.")
    if not active:
        revoke_all(session, SignIn, person)
        revoke_all(session, ApiToken, person)
    if role is Role.MEMBER:
        for table in (Membership, Offer):
            session.exec(update(table).filter_by(person_id=person.id).values(leads=False))
    return person


def change_password(session: Session, person: Person, password_hash: str) -> None:
    session.get_one(Person, person.id).password_hash = password_hash
    audit.record(session, person.id, Act.SIGN_IN, "Changed their password.")
    revoke_all(session, SignIn, person)


def all_groups(session: Session) -> Sequence[Group]:
    return session.exec(select(Group).order_by(Group.name)).all()


def ensure_group(session: Session, name: str) -> Group:
    name = " ".join(name.split())
    if not 0 < len(name) <= 64:
        raise Invalid("A group's name has 1 to 64 characters.", field="group")
    group = session.exec(select(Group).where(func.lower(Group.name) == func.lower(name))).first()
    if not group:
        session.add(group := Group(name=name))
        session.flush()
    return group


def groups_by_person(session: Session) -> defaultdict[int, list[Group]]:
    groups = defaultdict(list)
    query = select(Membership.person_id, Group).join(Group).order_by(Group.name)
    for person_id, group in session.exec(query):
        groups[person_id].append(group)
    return groups
