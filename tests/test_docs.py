"""The manual names all that can be set or called, and its links lead somewhere."""

import re
from itertools import pairwise
from pathlib import Path
from urllib.parse import urlsplit

import click
import pytest
from fastapi import FastAPI
from fastapi.routing import iter_route_contexts
from markdown_it import MarkdownIt

from app.cli import batchdeck
from app.routes import add_routes
from app.settings import Settings
from app.spec.job import JobSpec
from app.spec.site import GpuModel, Profile, StorageArea

API = "/api/v1"
CHECKOUT = Path(__file__).parents[1]
DOCS = CHECKOUT / "docs"
PAGES = [CHECKOUT / "README.md", *sorted(DOCS.glob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in DOCS.glob("*.md"))


def not_in(text, names):
    return [name for name in names if not re.search(rf"{re.escape(name)}(?![\w-])", text)]


def commands(group, path):
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from commands(command, f"{path} {name}")
        else:
            yield f"{path} {name}"


def without_names(call):
    return re.sub(r"\{\w+}", "{}", call)


def inline_tokens(page):
    """Each heading or run of text, as its tag and its parts. Code blocks have neither."""
    tokens = MarkdownIt("js-default").parse(page.read_text())
    for opening, token in pairwise(tokens):
        if token.type == "inline":
            yield opening.tag, token.children


def links_in(page):
    parts = (part for _, parts in inline_tokens(page) for part in parts)
    targets = (part.attrGet("href") or part.attrGet("src") for part in parts)
    return [target for target in targets if target and not urlsplit(target).scheme]


def anchors_in(page):
    """As GitHub makes them from headings."""
    for tag, parts in inline_tokens(page):
        if re.fullmatch(r"h\d", tag):
            heading = "".join(part.content for part in parts)
            yield re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def leads_somewhere(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_in(target))


def test_every_setting_is_described():
    assert not_in(MANUAL, (f"BATCHDECK_{name.upper()}" for name in Settings.model_fields)) == []


def test_every_command_is_described():
    assert not_in(MANUAL, commands(batchdeck, "batchdeck")) == []


@pytest.mark.parametrize(
    ("model", "page"),
    [(Profile, "profiles"), (GpuModel, "profiles"), (StorageArea, "profiles"), (JobSpec, "api")],
)
def test_every_key_is_described(model, page):
    keys = (f"`{name}`" for name in model.model_fields)

    assert not_in((DOCS / f"{page}.md").read_text(), keys) == []


def test_the_api_reference_has_each_call_and_no_other():
    add_routes(app := FastAPI())
    served = {
        without_names(f"{method} {route.path.removeprefix(API)}")
        for route in iter_route_contexts(app.routes)
        if route.path.startswith(API)
        for method in route.methods
    }

    described = re.findall(r"`([A-Z]+ /[^`?]*)", (DOCS / "api.md").read_text())

    assert set(map(without_names, described)) ^ served == set()


def test_the_readme_leads_to_every_page():
    linked = {CHECKOUT / link.partition("#")[0] for link in links_in(CHECKOUT / "README.md")}

    assert set(DOCS.glob("*.md")) - linked == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert [link for link in links_in(page) if not leads_somewhere(link, page)] == []
