import pytest

from app.accounts.models import Role
from app.notifications import outbox
from app.notifications.outbox import Event
from tests.support.notifications import SETTINGS, listed, post, titles


def test_a_key_is_told_once_to_each_person(alice, bob):
    post(alice, "first", "second", key="job:7")
    post(alice, "third", key="job:7")
    post(bob, "his own", key="job:7")

    assert (titles(alice), titles(bob)) == (["first"], ["his own"])


def test_nothing_is_told_of_a_transaction_that_fails(portal, alice):
    def fail_after_posting():
        with portal.db.writing() as session:
            outbox.post(session, alice.person.id, Event.END, key="k", title="a", body="", path="/")
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        fail_after_posting()
    post(alice, "again", key="k")

    assert titles(alice) == ["again"]


def test_only_its_owner_marks_one_read_and_all_spares_the_unseen(alice, bob):
    post(alice, "a", "b", "c", "d")
    d, c, b, a = (item["id"] for item in listed(alice))

    assert bob.api.post(f"/notifications/{a}/read").status_code == 404
    assert bob.pages.post(f"/notifications/{a}/read").status_code == 404
    bob.pages.post("/notifications/read", data={"up_to": d})
    assert 'class="count">4<' in alice.pages.get("/account").text

    alice.api.post(f"/notifications/{c}/read")
    alice.pages.post("/notifications/read", data={"up_to": b})
    assert titles(alice, unread=True) == ["d"]

    first = alice.api.get("/notifications", params={"limit": 3}).json()
    rest = alice.api.get(alice.portal.url + first["next"]).json()
    assert ([item["id"] for item in rest["items"]], rest["next"]) == ([a], None)


def test_text_stays_text_and_links_stay_here(alice):
    post(alice, "<img src=x>\n\x1b", body="<img src=y>", path="//elsewhere.test")

    assert [(item["title"], item["path"]) for item in listed(alice)] == [("<img src=x>", "/")]
    for path in ("/notifications", "/notifications/news"):
        page = alice.pages.get(path).text
        assert "&lt;img src=x" in page
        assert "<img src=x" not in page
        assert "<img src=y" not in page


def test_choices_apply_and_leave_alone_what_the_form_did_not_show(portal, alice):
    alice.pages.post(f"{SETTINGS}/choices", data={"wanted": ["end:page"]})
    for event in (Event.START, Event.END, Event.FAILURE, Event.DIGEST):
        post(alice, event, event=event)

    assert titles(alice) == ["digest", "end"]
    assert "digest" not in alice.pages.get(SETTINGS).text
    assert "digest" in portal.add_person("sam", Role.SUPERVISOR).pages.get(SETTINGS).text
