"""The starter recipes, which the composer offers and the library lists."""

import tomllib
from functools import cache
from pathlib import Path

from sqlmodel import Session, select

from app.library import versions
from app.library.content import Content
from app.library.models import Template, Visibility
from app.spec.job import JobSpec
from app.spec.values import Value


class Recipe(Value):
    title: str
    summary: str
    spec: JobSpec


@cache
def recipes() -> dict[str, Recipe]:
    tables = tomllib.loads(Path(__file__).with_name("recipes.toml").read_text())
    return {
        name: Recipe(title=table.pop("title"), summary=table.pop("summary"), spec=table)
        for name, table in tables.items()
    }


def install(session: Session) -> None:
    """Make each a template of the whole lab. One that an upgrade has changed gets a version."""
    for name, recipe in recipes().items():
        template = session.exec(select(Template).filter_by(recipe=name)).first()
        template = template or Template(recipe=name, visibility=Visibility.LAB)
        content = Content(name=recipe.title, description=recipe.summary, spec=recipe.spec)
        versions.add(session, None, template, content, based_on=template.latest)
