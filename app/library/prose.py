"""Descriptions, written in Markdown by one member and read by others."""

import textwrap
from itertools import pairwise

from markdown_it import MarkdownIt
from markupsafe import Markup

# HTML is escaped rather than filtered, and the parser links to no script. An image would tell
# another site who reads the page.
_PARSER = MarkdownIt("js-default").disable("image")


def as_html(description: str) -> Markup:
    tokens = _PARSER.parse(description)
    for token in tokens:
        token.attrs.pop("style", None)  # A column's alignment, which the page's policy forbids.
        if token.type.startswith("heading"):
            token.tag = f"h{min(int(token.tag[1]) + 1, 6)}"  # The page has its own h1.
    return Markup(_PARSER.renderer.render(tokens, _PARSER.options, {}))


def summary(description: str) -> str:
    """The first paragraph, as plain text."""
    tokens = _PARSER.parse(description)
    for opening, inline in pairwise(tokens):
        if opening.type == "paragraph_open":
            parts = (" " if "break" in t.type else t.content for t in inline.children or ())
            return textwrap.shorten("".join(parts), 160, placeholder="…")
    return ""
