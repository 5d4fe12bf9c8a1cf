"""Who gets past the notebooks' host name. A real JupyterLab behind it is a browser test."""

import pytest
from pydantic import ValidationError

from app.accounts.access import COOKIE
from app.interactive.notebooks import forwarding, passes
from app.settings import Settings
from tests.support.notebooks import browser_at_notebooks, ticket_link

NOTEBOOK = "/hpc/7/api/contents"


def test_a_ticket_works_only_in_the_browser_that_asked_for_it(portal, alice, bob, monkeypatch):
    hers, his = browser_at_notebooks(portal), browser_at_notebooks(portal)
    her_link, his_link = ticket_link(hers, alice, NOTEBOOK), ticket_link(his, bob, NOTEBOOK)

    assert [his.get(her_link).status_code, hers.get(his_link).status_code] == [403, 403]
    assert hers.get(NOTEBOOK).status_code == 401
    assert hers.get(her_link).headers["location"] == NOTEBOOK
    assert hers.get(NOTEBOOK).text == "You have no such notebook."
    assert hers.get(her_link).status_code == 403
    for method in ("GET", "POST"):
        reply = hers.request(method, NOTEBOOK, headers={"Sec-Fetch-Site": "same-site"})
        assert reply.status_code == 403

    monkeypatch.setattr(passes, "TICKET_LIFETIME", -1)
    assert his.get(ticket_link(his, bob, NOTEBOOK)).status_code == 403


def test_the_portal_is_not_served_there_and_its_cookie_counts_for_nothing(portal, alice):
    browser = browser_at_notebooks(portal)
    browser.cookies.set(COOKIE, alice.cookie)

    assert [browser.get(path).status_code for path in ("/jobs", "/healthz")] == [401, 401]


def test_under_a_public_name_there_is_no_host_for_notebooks_until_one_is_set(alice):
    vouch = f"/interactive/notebooks/vouch?challenge={'0' * 64}"

    assert "Use the tunnel" in alice.pages.get(vouch, headers={"Host": "lab.example"}).text
    with pytest.raises(ValidationError, match="host name of their own"):
        Settings(url="https://lab.example", notebook_url="https://lab.example:8443")
    with pytest.raises(ValidationError, match="leave out the slash"):
        Settings(url="https://lab.example", notebook_url="https://notebooks.lab.example/")


def test_jupyter_gets_its_token_and_none_of_our_cookies():
    sent = [
        (b"cookie", b"batchdeck=a; _xsrf=b; __Host-batchdeck-notebooks=c"),
        (b"authorization", b"token mine"),
        (b"connection", b"keep-alive"),
    ]

    assert dict(forwarding.request_headers({"headers": sent}, "real")) == {
        b"authorization": b"token real",
        b"cookie": b"_xsrf=b",
    }
