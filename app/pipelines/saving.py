"""Keeping a blueprint in the library, which does the versions, the sharing and the reviews."""

from sqlmodel import Session

from app.library import authoring
from app.library.access import Opened
from app.library.authoring import Author
from app.library.sharing import Audience
from app.pipelines import graph
from app.pipelines.blueprint import Blueprint


def create(
    session: Session, author: Author, blueprint: Blueprint, audience: Audience, note: str
) -> Opened:
    graph.check(blueprint)
    return authoring.create(session, author, blueprint, audience, note)


def save(
    session: Session,
    author: Author,
    template_id: int,
    blueprint: Blueprint,
    based_on: int,
    note: str,
) -> Opened:
    graph.check(blueprint)
    return authoring.save(session, author, template_id, blueprint, based_on, note)
