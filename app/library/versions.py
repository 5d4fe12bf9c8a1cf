"""A template's history, which only grows."""

from collections.abc import Sequence

from sqlmodel import Session, col, select

from app.accounts.models import Person
from app.errors import Conflict, Invalid
from app.library import access, prose
from app.library.documents import Document
from app.library.models import Template, Version, Visibility

LONGEST_NOTE = 500
MOST_SEARCHED = 50_000


class Overtaken(Conflict):
    """Another save came between opening a template and saving it."""


def add(
    session: Session,
    person: Person | None,
    template: Template,
    document: Document,
    *,
    based_on: int,
    note: str = "",
) -> Version:
    """A new version, unless the latest holds just the same."""
    if len(note := " ".join(note.split())) > LONGEST_NOTE:
        raise Invalid(f"Keep the note to {LONGEST_NOTE} characters.", field="note")
    if template.latest and template.kind != document.kind:
        raise Conflict(f"{template.name} is a {template.kind}, and not a {document.kind}.")
    session.add(template)
    session.flush()
    if template.latest and (last := latest(session, template)).content == document.stored():
        return last
    if based_on != template.latest:
        raise Overtaken(
            f"You began from version {based_on}, but the latest is now {template.latest}. "
            "Look at what has changed first.",
            field="based_on",
        )
    version = Version(
        template_id=template.id,
        number=template.latest + 1,
        saved_by=person.id if person else None,
        note=note,
        kind=document.kind,
        content=document.stored(),
        shared=template.visibility is not Visibility.PRIVATE,
    )
    session.add(version)
    template.latest, template.updated_at = version.number, version.saved_at
    template.kind = document.kind
    template.name, template.summary = document.name, prose.summary(document.description)
    template.words = "\n".join(text for _, text in document.texts())[:MOST_SEARCHED].casefold()
    return version


def latest(session: Session, template: Template) -> Version:
    query = select(Version).filter_by(template_id=template.id, number=template.latest)
    return session.exec(query).one()


def history(
    session: Session, person: Person, template_id: int
) -> Sequence[tuple[Version, str | None]]:
    """Newest first, each with the name of who saved it."""
    template = access.template(session, person, template_id)
    query = select(Version, Person.name).outerjoin(Person).order_by(col(Version.number).desc())
    query = query.where(Version.template_id == template.id, access.readable_by(person))
    return session.exec(query).all()
