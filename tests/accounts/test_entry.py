import re
from datetime import timedelta

import pytest

from app.accounts import credentials, invitations
from tests.support.portal import PASSWORD
from tests.support.waiting import eventually


def invitation(admin, **form):
    return re.search(r"/join/[\w-]+", admin.pages.post("/people/invitations", data=form).text)[0]


def sign_in(portal, name="alice", password=PASSWORD, **more):
    browser = portal.client()
    return browser, browser.post("/sign-in", data={"name": name, "password": password, **more})


def test_the_first_run_link_works_once_and_only_the_newest(portal):
    with portal.db.writing() as session:
        old, new = invitations.first_run_link(session), invitations.first_run_link(session)
    browser, form = portal.client(), {"name": "Root", "password": PASSWORD}

    assert browser.post(old, data=form).status_code == 404
    assert browser.post(new, data=form).status_code == 303
    assert browser.get("/people").status_code == 200
    assert browser.post(new, data=form | {"name": "other"}).status_code == 404
    with portal.db.writing() as session:
        assert invitations.first_run_link(session) is None


def test_an_invitation_gives_its_role_and_group_and_survives_mistakes(portal, admin):
    link, browser = invitation(admin, role="supervisor", group="Robotics"), portal.client()

    assert "is taken" in browser.post(link, data={"name": "ADMIN", "password": PASSWORD}).text
    assert 'value="eve"' in browser.post(link, data={"name": "eve", "password": "short"}).text
    browser.post(link, data={"name": "eve", "password": PASSWORD})

    assert "Supervisor · Robotics" in browser.get("/account").text
    assert browser.get("/people").status_code == 403


def test_an_invitation_can_expire_or_be_withdrawn(portal, admin, monkeypatch):
    withdrawn = invitation(admin)
    admin.pages.post("/people/invitations/1/withdraw")
    monkeypatch.setattr(invitations, "LIFETIME", timedelta(0))

    for link in (withdrawn, invitation(admin)):
        assert portal.client().get(link).status_code == 404


def test_signing_in_and_out(portal, alice):
    browser, reply = sign_in(portal, " Alice ", next="/jobs?view=failed")
    assert reply.headers["location"] == "/jobs?view=failed"
    assert "HttpOnly" in reply.headers["set-cookie"]
    stolen = portal.client(cookies=dict(browser.cookies))

    browser.post("/sign-out")

    assert stolen.get("/jobs").headers["location"] == "/sign-in?next=%2Fjobs"


@pytest.mark.parametrize("url", ["//example.org", "https://example.org", "/\\example.org", "/\t/x"])
def test_signing_in_never_leads_to_another_site(portal, alice, url):
    assert sign_in(portal, next=url)[1].headers["location"] == "/"


@pytest.mark.parametrize("name", ["alice", "nobody"])
def test_guessing_is_throttled_alike_for_known_and_unknown_names(portal, alice, name):
    statuses = [sign_in(portal, name, "wrong")[1].status_code for _ in range(5)]

    assert [*statuses, sign_in(portal, name)[1].status_code] == [422] * 5 + [429]


def test_sign_ins_expire(portal, monkeypatch):
    monkeypatch.setattr(credentials, "SIGN_IN_LIFETIME", timedelta(0))

    assert portal.add_person("late").pages.get("/jobs").status_code == 303


def test_sign_ins_and_tokens_are_revoked_by_their_owner_alone(alice, bob):
    for kind, client, refused in (("tokens", alice.api, 401), ("sign-ins", alice.pages, 303)):
        assert bob.pages.post(f"/account/{kind}/1/revoke").status_code == 404
        assert client.get("/jobs").status_code == 200
        alice.pages.post(f"/account/{kind}/1/revoke")
        assert client.get("/jobs").status_code == refused


def test_a_token_is_shown_once(portal, alice):
    page = alice.pages.post("/account/tokens", data={"label": "x"}).text
    token = re.search(r"bd_[\w-]+", page)[0]

    api = portal.client(headers={"Authorization": f"Bearer {token}"})
    assert api.get("/api/v1/jobs").status_code == 200
    assert token not in alice.pages.get("/account").text


def test_a_new_password_needs_the_old_one_and_signs_other_browsers_out(portal, alice):
    browser, _ = sign_in(portal)
    form = {"current": "wrong", "password": "a new password"}
    assert browser.post("/account/password", data=form).status_code == 422

    browser.post("/account/password", data=form | {"current": PASSWORD})

    assert (browser.get("/jobs").status_code, alice.pages.get("/jobs").status_code) == (200, 303)
    assert sign_in(portal, password="a new password")[1].status_code == 303


def test_deactivating_ends_sign_ins_tokens_streams_and_links(portal, admin, on_box, box):
    job = on_box.wait_for(on_box.submit("sleep 30"), "running")
    with on_box.follow(job) as events:
        assert next(events) == ("state", {"state": "running"})
        admin.pages.post("/people/alice", data={"role": "member"})
        assert list(events) == []

    assert on_box.pages.get("/jobs").status_code == 303
    assert on_box.api.get("/jobs").status_code == 401
    assert sign_in(portal)[1].status_code == 422
    eventually(lambda: not box.connections)


def test_the_last_administrator_stays(admin):
    reply = admin.pages.post("/people/admin", data={"role": "member", "active": "on"})

    assert "needs an administrator" in reply.text
    assert admin.pages.get("/people").status_code == 200
