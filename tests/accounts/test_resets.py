import re

import pytest

from app.clusters import links
from app.clusters.links import Links
from tests.support.library import save
from tests.support.portal import PASSWORD, text_until


def test_a_reset_opens_an_account_without_keys_secrets_or_tokens(on_box, admin, portal):
    on_box.api.put("/secrets/TOKEN", json={"value": "hush"})
    on_box.run("true", name="kept")

    first, link = (
        re.search(r"/join/[\w-]+", admin.pages.post("/people/alice/reset").text)[0]
        for _ in range(2)
    )

    assert (on_box.api.get("/jobs").status_code, on_box.pages.get("/").status_code) == (401, 303)
    assert not portal.service(Links)._links
    browser = portal.client(follow_redirects=True)
    assert browser.post("/sign-in", data={"name": "alice", "password": PASSWORD}).status_code == 422
    assert browser.get(first).status_code == 404
    assert "kept" in browser.post(link, data={"password": "another one"}).text
    assert "TOKEN <small>" not in browser.get("/account").text
    assert "not connected" in browser.post("/compose", data={"cluster": "box", "command": ":"}).text


@pytest.fixture
def tidy_often(monkeypatch):
    monkeypatch.setattr(links, "TIDY_EVERY", 0.1)


def test_a_reset_by_command_ends_links_and_streams_too(tidy_often, on_box, portal, cli):
    with on_box.follow(on_box.submit("echo one; sleep 8; echo two")) as events:
        text_until(events, "one")

        cli("user reset alice")

        assert "two" not in text_until(events)
    assert not portal.service(Links)._links


def test_the_audit_tells_who_did_what_and_nothing_private(on_box, admin, portal):
    on_box.run("true", name="private-name")
    save(on_box, name="private-title", visibility="group")
    for name in ("alice", "private-password"):
        portal.client().post("/sign-in", data={"name": name, "password": "wrong"})
    admin.pages.post("/people/alice", data={"role": "member"})

    page = admin.pages.get("/audit").text

    for words in (
        "Signed in from",
        "Was refused",
        "Connected to box",
        "Sent job 1 to box",
        ": group.",
        "deactivated member",
    ):
        assert words in page
    assert "private-" not in page
    assert "Sent job" not in admin.pages.get("/audit?act=sharing&person=alice").text
