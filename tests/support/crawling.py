"""Reading pages as a browser's parser does, and following their links."""

import re
from collections import deque
from dataclasses import dataclass, field
from html.parser import HTMLParser
from urllib.parse import parse_qsl, urldefrag, urljoin, urlsplit

_LINKS = ("href", "hx-get")
_TARGETS = ("action", "formaction", "hx-post")


@dataclass
class Form:
    targets: set = field(default_factory=set)
    values: dict = field(default_factory=dict)  # What a browser would send, untouched.
    names: set = field(default_factory=set)  # With those of buttons and of unticked boxes.


class Page(HTMLParser):
    def __init__(self, url, html):
        super().__init__()
        self.url, self.elements, self.links, self.forms = url, [], [], []
        self._form = self._control = None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, given := {name: value or "" for name, value in attributes}))
        self.links += [self._resolve(given[name]) for name in _LINKS if name in given]
        if tag == "form":
            self._form = Form({self.url} if given.get("method") == "post" else set())
            self._form.targets -= {self.url} if "action" in given else set()
            self.forms.append(self._form)
        if self._form:
            self._form.targets |= {self._resolve(given[name]) for name in _TARGETS if name in given}
            self._note_control(tag, given)

    def handle_endtag(self, tag):
        if tag == "form":
            self._form = None
        if tag in ("textarea", "select"):
            self._control = None

    def handle_data(self, data):
        if self._control and self.lasttag == "textarea":
            self._form.values[self._control] = data

    def _note_control(self, tag, given):
        values, name = self._form.values, given.get("name")
        is_chosen = "selected" in given or self._control not in values
        if tag == "option" and self._control and is_chosen:
            values[self._control] = given.get("value", "")
        if not name:
            return
        self._form.names.add(name)
        if tag in ("textarea", "select"):
            self._control = name
        elif given.get("type") in ("checkbox", "radio"):
            values.update({name: given.get("value", "on")} if "checked" in given else {})
        elif tag == "input":
            values[name] = given.get("value", "")

    def _resolve(self, link):
        return urldefrag(urljoin(self.url, link)).url


def fetch(client, method, url, **sent):
    """The reply and its text. A stream of events, which would not end, has none."""
    with client.stream(method, url, **sent) as reply:
        is_stream = "event-stream" in reply.headers.get("content-type", "")
        return reply, "" if is_stream else reply.read().decode(errors="replace")


def crawl(client, starts, follows):
    """Each reply, text and page. A link is taken if its path, or a name in its query, is new."""
    waiting, seen = deque(starts), set().union(*map(_traits, starts))
    while waiting:
        reply, text = fetch(client, "GET", url := waiting.popleft())
        is_page = "text/html" in reply.headers.get("content-type", "")
        page = Page(url, text if is_page else "")
        yield reply, text, page
        for link in [*page.links, reply.headers.get("location", "")]:
            if re.match(r"/(?![/\\]|static)", link) and _traits(link) - seen and follows(link):
                seen |= _traits(link)
                waiting.append(link)


def query_of(link):
    return dict(parse_qsl(urlsplit(link).query))


def _traits(link):
    path = urlsplit(link).path
    return {path, *((re.sub(r"[0-9]+", "", path), name) for name in query_of(link))}


def is_within(home):
    """A test for links, which those fail that lead to files outside `home`."""
    return lambda link: query_of(link).get("path", "~").startswith(("~", str(home)))
