"""Who sees a template, and who may change it. Every template is loaded through here."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement
from sqlmodel import Session, col, or_, select

from app.accounts.models import Group, Person
from app.errors import Forbidden, NotFound
from app.library import groups
from app.library.models import Template, Version, Visibility


@dataclass(frozen=True)
class Opened:
    """A template at one of its versions."""

    template: Template
    version: Version
    author: Person | None
    group: Group | None


def visible_to(session: Session, person: Person) -> ColumnElement[bool]:
    return or_(
        Template.author_id == person.id,
        Template.visibility == Visibility.LAB,
        col(Template.group_id).in_(groups.ids_of(session, person)),
    )


def readable_by(person: Person) -> ColumnElement[bool]:
    """For the versions of a template that the person sees."""
    return or_(Version.shared, Version.saved_by == person.id)


def template(session: Session, person: Person, template_id: int) -> Template:
    query = select(Template).where(Template.id == template_id, visible_to(session, person))
    if not (found := session.exec(query).first()):
        raise NotFound("There is no such template, or it is not shared with you.")
    return found


def own_template(session: Session, person: Person, template_id: int) -> Template:
    if (found := template(session, person, template_id)).author_id != person.id:
        raise Forbidden("Only its author can change a template. Make your own copy.")
    return found


def find_version(session: Session, person: Person, found: Template, number: int) -> Version | None:
    query = select(Version).filter_by(template_id=found.id, number=number)
    return session.exec(query.where(readable_by(person))).first()


def opened(session: Session, person: Person, template_id: int, number: int | None = None) -> Opened:
    """By default at its latest version."""
    found = template(session, person, template_id)
    if not (version := find_version(session, person, found, number or found.latest)):
        raise NotFound(f"{found.name} has no version {number} that you can see.", field="version")
    author = session.get(Person, found.author_id) if found.author_id else None
    group = session.get(Group, found.group_id) if found.group_id else None
    return Opened(found, version, author, group)


def own_opened(session: Session, person: Person, template_id: int) -> Opened:
    return opened(session, person, own_template(session, person, template_id).id)
