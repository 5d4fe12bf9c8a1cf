"""Hostile text, wherever a person or a cluster can put text, stays text."""

import csv
import io
import re
from email.message import Message

import pytest

from app.accounts.models import Role
from tests.notifications.conftest import _apprise_in_threads, chat, home, relay
from tests.support import notifications
from tests.support.crawling import Page, crawl, fetch, is_within
from tests.support.furnishing import furnish, script_cluster
from tests.support.scripted import ScriptedSlurm
from tests.support.waiting import eventually
from tests.web.test_access import address, table

__all__ = ["_apprise_in_threads", "chat", "home", "relay"]

# Short enough for a name. It leaves a cell, both kinds of attribute, an element and a shell's word.
LINE = """=1+1"' hx-hostile=1 </textarea><x-hostile>{{7*191}}$(>ran);@a"""
LINES = f"{LINE}\r\nX-Hostile: 1\n-2+3</script></title><x-hostile>`>ran`"
# Forms that show again what was typed into them.
TYPED_IN = r"^/(compose|templates|pipelines|interactive)[/\w]*(/preview|/new|/edit)$|^/compose$"


@pytest.fixture
def site(portal, tmp_path):
    with ScriptedSlurm(tmp_path / "box") as server:
        script_cluster(server, LINE, LINES)
        portal.add_cluster("box", server)
        yield server


def faults_of(reply, text, page):
    if reply.status_code >= 500:
        yield "fails"
    if "x-hostile" in reply.headers:
        yield "has a header more"
    if "1337$" in text:
        yield "took text for a template"
    for tag, attributes in page.elements:
        if "hostile" in f"{tag} {list(attributes)}":
            yield f"has the element {tag} {attributes}"
        for name, value in attributes.items():
            is_address = name in ("href", "src", "action", "hx-get", "hx-post")
            if is_address and re.search(r"^javascript:|[<\r\n]", value):
                yield f"has the address {value}"
    if "text/csv" in reply.headers.get("content-type", ""):
        for separator in ",;":
            for row in csv.reader(io.StringIO(text, newline=""), delimiter=separator):
                yield from (f"has the formula {c}" for c in row if re.match(r"[-=+@].*[+a]", c))
    if disposition := reply.headers.get("content-disposition"):
        (parsed := Message())["Content-Disposition"] = disposition
        if {name for name, _ in parsed.get_params(header="Content-Disposition")[1:]} != {
            "filename"
        }:
            yield f"is offered as {disposition}"


def test_hostile_text_stays_text(portal, site, relay, alice, bob, admin):
    sue = portal.add_person("sue", Role.SUPERVISOR, group="lab")
    cast = {"owner": alice, "supervisor": sue, "admin": admin}
    notifications.add(alice, "mail", "alice@lab.test")
    ids = furnish(cast, site, LINE, LINES)
    pages = [(path, who) for method, path, who, _ in table() if method == "GET"]
    starts = {
        alice: [address(path, ids) for path, who in pages if "owner" in who and "/api" not in path],
        sue: ["/usage/jobs?group=lab", "/usage.csv?group=lab&by=project", "/snapshots/1"],
        admin: [address(path, ids) for path, who in pages if who == {"admin"}],
    }

    def is_ours(link):
        template = re.match(r"/templates/([0-9]+)", link)
        is_starter = template and int(template[1]) < ids["template_id"]
        return is_within(site.home)(link) and not is_starter

    faults, showing, downloads, fields = [], set(), set(), {}
    for member, urls in starts.items():
        for reply, text, page in crawl(
            member.pages, urls, is_ours if member is alice else lambda _: False
        ):
            faults += [f"{page.url} {fault}" for fault in faults_of(reply, text, page)]
            if "x-hostile" in text:
                showing.add(reply.url.path)
            if "content-disposition" in reply.headers:
                downloads.add(reply.url.path)
            for form in page.forms:
                fields |= {url: form.names for url in form.targets if re.search(TYPED_IN, url)}
    for url, names in fields.items():
        typed = dict.fromkeys(names, LINES) | {"cluster": "box"}
        reply, text = fetch(alice.pages, "POST", url, data=typed)
        faults += [f"{url} {fault}" for fault in faults_of(reply, text, Page(url, text))]

    assert not faults, "\n".join(faults)
    assert {"/", "/jobs.csv", "/files/box/view", "/people", "/pipelines/1", "/usage"} <= showing
    assert {"/files/box/content", f"/templates/{ids['template_id']}/export"} <= downloads
    assert not list(site.home.rglob("ran"))

    eventually(lambda: any("X-Hostile" in mail.as_string() for _, mail in relay.messages))
    for recipients, mail in relay.messages:
        assert (recipients, mail["X-Hostile"]) == (["alice@lab.test"], None)
        assert mail.get_content_type() == "text/plain"
