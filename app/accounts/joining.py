"""Joining and leaving groups. Joining shows a person's usage to others, so they must agree."""

from collections.abc import Mapping, Sequence

from sqlmodel import Session, delete, select

from app.accounts import groups, people
from app.accounts.models import Departure, Group, Membership, Offer, Person, Role
from app.errors import Conflict, Forbidden, Invalid, NotFound


def offers_to(session: Session, person: Person) -> Sequence[Group]:
    query = select(Group).join(Offer).where(Offer.person_id == person.id)
    return session.exec(query.order_by(Group.name)).all()


def invited_to(session: Session, group_id: int) -> Sequence[Person]:
    query = select(Person).join(Offer).where(Offer.group_id == group_id, Person.active)
    return session.exec(query.order_by(Person.name)).all()


def departures_from(session: Session, group_id: int) -> Sequence[tuple[Person, Departure]]:
    query = select(Person, Departure).join(Departure).where(Departure.group_id == group_id)
    return session.exec(query.order_by(Person.name)).all()


def places_of(session: Session, person: Person) -> dict[int, Membership | Offer]:
    """What they hold or have been offered, by group."""
    offers = session.exec(select(Offer).filter_by(person_id=person.id)).all()
    memberships = session.exec(select(Membership).filter_by(person_id=person.id)).all()
    return {one.group_id: one for one in offers} | {one.group_id: one for one in memberships}


def offer(session: Session, leader: Person, group_id: int, name: str) -> Offer:
    group = groups.led_group(session, leader, group_id)
    person = people.find_person(session, name)
    if not person or not person.active:
        message = f"Nobody here is called “{name}”. An administrator can invite them to the portal."
        raise Invalid(message, field="name")
    if group.id in places_of(session, person):
        raise Conflict(f"{person.name} is in {group.name} already, or invited.", field="name")
    session.add(made := Offer(person_id=person.id, group_id=group.id))
    return made


def accept(session: Session, person: Person, group_id: int) -> None:
    offered = places_of(session, person).get(group_id)
    if not isinstance(offered, Offer):
        raise NotFound("You have no open invitation to this group.")
    session.delete(offered)
    session.exec(delete(Departure).filter_by(person_id=person.id, group_id=group_id))
    session.add(Membership(person_id=person.id, group_id=group_id, leads=offered.leads))


def remove(session: Session, asker: Person, group_id: int, name: str) -> None:
    """End a membership or an invitation: one's own, or as a leader another's."""
    is_own = name == asker.name
    if not is_own:
        groups.led_group(session, asker, group_id)
    held = places_of(session, people.person_named(session, name)).get(group_id)
    if not held:
        raise NotFound("You are in no such group." if is_own else f"{name} is not in this group.")
    if held.leads and not is_own:
        raise Forbidden("Only an administrator can remove another supervisor.")
    _end(session, held)


def place(
    session: Session, person: Person, wanted: Mapping[int, bool], *, by: Person
) -> list[Offer]:
    """An administrator's choice of groups, each with whether they lead it. Returns new offers."""
    places, offers = places_of(session, person), []
    for group in people.all_groups(session):
        held = places.get(group.id)
        leads = wanted.get(group.id, False) and person.role is not Role.MEMBER
        if held and group.id in wanted:
            held.leads = leads
        elif held:
            _end(session, held)
        elif group.id in wanted:
            session.add(made := Offer(person_id=person.id, group_id=group.id, leads=leads))
            if person.id == by.id:
                accept(session, person, group.id)
            else:
                offers.append(made)
    return offers


def _end(session: Session, held: Membership | Offer) -> None:
    session.delete(held)
    if isinstance(held, Membership):
        session.add(Departure(person_id=held.person_id, group_id=held.group_id))
