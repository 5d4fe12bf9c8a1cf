"""Descriptions, written in Markdown by one member and read by others."""

import textwrap
from functools import cache
from itertools import pairwise

from markupsafe import Markup
lazy from markdown_it import MarkdownIt  # To keep the portal small at rest.


@cache
def _parser() -> MarkdownIt:
    # HTML is escaped rather than filtered, and the parser links to no script. An image would tell
    # another site who reads the page.
    return MarkdownIt("js-default").disable("image")


def as_html(description: str) -> Markup:
    tokens = _parser().parse(description)
    for token in tokens:
        token.attrs.pop("style", None)  # A column's alignment, which the page's policy forbids.
        if token.type.startswith("heading"):
            token.tag = f"h{min(int(token.tag[1]) + 1, 6)}"  # The page has its own h1.
    return Markup(_parser().renderer.render(tokens, _parser().options, {}))


def summary(description: str) -> str:
    """The first paragraph, as plain text."""
    tokens = _parser().parse(description)
    for opening, inline in pairwise(tokens):
        if opening.type == "paragraph_open":
            parts = (" " if "break" in t.type else t.content for t in inline.children or ())
            return textwrap.shorten("".join(parts), 160, placeholder="…")
    return ""
