"""Listing and searching the templates that a member sees."""

from dataclasses import dataclass
from typing import Literal

from sqlalchemy import ColumnElement, true
from sqlmodel import Session, col, func, select

from app.accounts.models import Group, Person
from app.library import access, groups, track_record
from app.library.models import Pin, Template
from app.library.track_record import Tally

View = Literal["all", "mine", "shared", "starters", "archived"]

PAGE = 100
MOST_TERMS = 20


@dataclass(frozen=True)
class Entry:
    template: Template
    author: str | None
    group: str | None
    pinned: bool
    tally: Tally


def find(
    session: Session,
    person: Person,
    view: View = "all",
    words: str = "",
    offset: int = 0,
    kind: str = "",
) -> tuple[list[Entry], int | None]:
    """Pinned ones first and starters last, and where the next page begins."""
    pins = select(Pin.template_id).where(col(Pin.group_id).in_(groups.ids_of(session, person)))
    pinned = col(Template.id).in_(pins)
    query = (
        select(Template, Person.name, Group.name, pinned)
        .outerjoin(Person, col(Person.id) == Template.author_id)
        .outerjoin(Group, col(Group.id) == Template.group_id)
        .where(access.visible_to(session, person), _in_view(view, person))
        .where(Template.archived == (view == "archived"))
    )
    if kind:
        query = query.where(Template.kind == kind)
    for term in words.casefold().split()[:MOST_TERMS]:
        query = query.where((func.instr(Template.words, term) > 0) | (col(Person.name) == term))
    is_starter = col(Template.author_id).is_(None)
    query = query.order_by(pinned.desc(), is_starter, func.lower(Template.name), col(Template.id))
    rows = session.exec(query.offset(offset).limit(PAGE + 1)).all()
    tallies = track_record.tallies(session, [row[0].id for row in rows])
    entries = [Entry(*row, tallies[row[0].id]) for row in rows[:PAGE]]
    return entries, offset + PAGE if rows[PAGE:] else None


def _in_view(view: View, person: Person) -> ColumnElement[bool]:
    author = col(Template.author_id)
    views = {
        "mine": author == person.id,
        "shared": author != person.id,
        "starters": author.is_(None),
    }
    return views.get(view, true())
