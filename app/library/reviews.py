"""A template runs under the account of whoever runs it, so they see it first.

What they have seen is known by its fingerprint. So a copy, an import or a template that was
handed on is no way around the rule, and a change to the description alone does not ask again.
"""

from sqlmodel import Session, col, select

from app.accounts.models import Person
from app.jobs.models import Job
from app.library import access
from app.library.documents import Document
from app.library.models import Review, Template, Version


def has_seen(session: Session, person: Person, document: Document) -> bool:
    query = select(Review.id).filter_by(person_id=person.id, fingerprint=document.fingerprint)
    return session.exec(query).first() is not None


def record(session: Session, person: Person, document: Document) -> None:
    if not has_seen(session, person, document):
        session.add(Review(person_id=person.id, fingerprint=document.fingerprint))


def last_run(session: Session, person: Person, template: Template) -> Version | None:
    query = select(Job.template_version).filter_by(owner_id=person.id, template_id=template.id)
    number = session.exec(query.order_by(col(Job.id).desc()).limit(1)).first()
    return access.find_version(session, person, template, number) if number else None
