import logging
from datetime import timedelta

import pytest

from app.accounts import invitations
from app.accounts.models import Person
from app.notifications import deliveries, destinations, outbox
from app.notifications.outbox import Event
from tests.support.notifications import SETTINGS, TOKEN, Chat, add, post, titles
from tests.support.portal import PASSWORD
from tests.support.waiting import eventually


def held(member):
    with member.portal.db.reading() as session:
        return destinations.held_by(session, member.person.id)


def all_settled(portal):
    with portal.db.reading() as session:
        return not deliveries.turns(session)


def set_up(member, kind, address, receiver):
    """Add a destination, and see its test message through."""
    assert add(member, kind, address).status_code == 303
    eventually(lambda: all_settled(member.portal))
    assert len(receiver.messages) == 1
    receiver.messages.clear()


@pytest.fixture
def in_chat(alice, chat):
    set_up(alice, "chat", chat.url, chat)
    return alice


def test_mail_is_plain_text_to_one_address(portal, alice, relay):
    set_up(alice, "mail", "alice+jobs@lab.test", relay)

    post(alice, "<b>träin</b>\r\nBcc: bob@lab.test", body="<a href=x>Out of memory</a>")

    [(recipients, mail)] = eventually(lambda: relay.messages)
    assert recipients == ["alice+jobs@lab.test"]
    assert mail["Subject"] == "<b>träin</b> Bcc: bob@lab.test"
    assert mail["From"] == "Batchdeck <batchdeck@lab.test>"
    assert mail.get_content_type() == "text/plain"
    assert mail.get_content().splitlines() == [
        "<a href=x>Out of memory</a>",
        f"{portal.url}/jobs/7",
    ]


def test_a_name_in_a_chat_mentions_nobody_and_hides_no_link(portal, alice, chat):
    set_up(alice, "chat", f"http://{chat.host}/hooks/{TOKEN}", chat)

    post(alice, "@channel [click](x) *a*", body="<!here>")

    [message] = eventually(lambda: chat.messages)
    assert message["path"] == f"/hooks/{TOKEN}"
    assert message["text"].splitlines() == [
        "@\u200bchannel \\[click\\]\u200b(x) \\*a\\*",
        "<\u200b!here\\>",
        f"{portal.url}/jobs/7",
    ]


def test_each_channel_gets_only_what_was_chosen_for_it(portal, in_chat, bob, chat, relay):
    set_up(in_chat, "mail", "alice@lab.test", relay)
    in_chat.pages.post(f"{SETTINGS}/choices", data={"wanted": ["start:chat", "end:mail"]})

    for event in (Event.START, Event.END, Event.FAILURE):
        post(in_chat, event, event=event)
    post(bob, "bob's")

    eventually(lambda: all_settled(portal))
    assert [message["title"] for message in chat.messages] == ["start"]
    assert [mail["Subject"] for _, mail in relay.messages] == ["end"]
    assert titles(in_chat) == []


def test_a_burst_outlives_a_restart_and_arrives_as_one(portal, in_chat, chat):
    portal.stop()
    post(in_chat, *(f"run {number} ended" for number in range(24)), event=Event.END)
    post(in_chat, "run 24 failed")
    portal.start()

    eventually(lambda: all_settled(portal))
    [message] = chat.messages
    assert (message["title"], message["type"]) == ("run 24 failed, and 24 more", "failure")
    assert "run 8 ended" in message["message"]
    assert "And 15 more" in message["message"]


def test_a_message_is_followed_by_a_pause_that_only_a_test_cuts_short(
    portal, alice, chat, relay, monkeypatch
):
    monkeypatch.setattr(deliveries, "PAUSE", timedelta(hours=1))
    set_up(alice, "chat", chat.url, chat)

    post(alice, "held back")
    add(alice, "mail", "alice@lab.test")
    eventually(lambda: relay.messages)  # So the courier has made a round since.
    assert chat.calls == 1

    assert alice.pages.post(f"{SETTINGS}/test").status_code == 204
    assert eventually(lambda: chat.messages)[0]["title"] == "held back, and 1 more"


def test_a_failure_is_shown_and_retried(portal, in_chat, chat):
    chat.status = 404

    post(in_chat, "train failed")

    eventually(lambda: held(in_chat)[0].failures > deliveries.FAILURES_BEFORE_TELLING)
    warning = f"Notifications are not reaching JSON webhook on {chat.host}"
    assert titles(in_chat) == [warning, "train failed"]
    assert "refused the message (404)" in in_chat.pages.get(SETTINGS).text

    chat.status = 200
    eventually(lambda: all_settled(portal))
    assert [message["title"] for message in chat.messages] == ["train failed"]
    assert "Not delivered" not in in_chat.pages.get(SETTINGS).text


@pytest.mark.usefixtures("real_processes")
def test_a_chats_url_is_in_no_page_log_or_table(portal, alice, chat, caplog, capfd, monkeypatch):
    monkeypatch.setattr(deliveries, "BACK_OFF", [timedelta(hours=1)])
    caplog.set_level(logging.DEBUG)
    chat.status = 404

    add(alice, "chat", chat.url)

    assert "(404)" in eventually(lambda: held(alice)[0].problem)
    assert "(404)" in caplog.text
    files = [path.read_text("latin-1") for path in portal.settings.data_dir.glob("*.sqlite3*")]
    for text in (alice.pages.get(SETTINGS).text, caplog.text, *capfd.readouterr(), *files):
        assert TOKEN not in text


def test_retries_wait_longer_each_time(portal, alice, relay, monkeypatch):
    monkeypatch.setattr(deliveries, "BACK_OFF", [timedelta(0), timedelta(hours=1)])
    relay.refusing = True

    add(alice, "mail", "alice@lab.test")

    eventually(lambda: held(alice)[0].failures == 2)
    [destination] = held(alice)
    assert destination.not_before > destination.added_at + timedelta(hours=1)
    assert "mail relay did not take it" in destination.problem


def test_what_is_given_up_on_appears_in_the_page(portal, in_chat, chat, monkeypatch):
    monkeypatch.setattr(deliveries, "GIVE_UP_AFTER", timedelta(0))
    in_chat.pages.post(f"{SETTINGS}/choices", data={"wanted": ["failure:chat"]})
    chat.status = 500

    post(in_chat, "train failed")

    eventually(lambda: all_settled(portal))
    assert titles(in_chat, unread=True) == ["train failed"]


def test_a_chat_that_hangs_holds_up_nothing_and_can_be_removed(portal, alice, bob, chat, relay):
    chat.answering.clear()
    add(alice, "chat", chat.url)
    eventually(lambda: chat.calls)
    remove = f"{SETTINGS}/destinations/{held(alice)[0].id}/remove"

    add(bob, "mail", "bob@lab.test")
    eventually(lambda: relay.messages)
    assert held(alice)[0].problem is None  # Still waiting for its answer.

    assert bob.pages.post(remove).status_code == 404
    assert alice.pages.post(remove).status_code == 303
    chat.answering.set()
    assert held(alice) == []
    eventually(lambda: all_settled(portal))


def test_neither_an_address_nor_a_redirect_reaches_another_host(alice, chat):
    with Chat() as other:
        refusal = add(alice, "chat", other.url)
        assert refusal.status_code == 422
        assert "BATCHDECK_CHAT_HOSTS" in refusal.text
        assert TOKEN not in refusal.text

        chat.status, chat.location = 307, f"http://{other.host}/"
        add(alice, "chat", chat.url)
        assert "redirects elsewhere" in eventually(lambda: held(alice)[0].problem)
        assert other.calls == 0


def test_a_host_that_is_no_longer_allowed_gets_nothing(portal, in_chat, chat):
    portal.stop()
    portal.settings.chat_hosts = ()
    portal.start()

    post(in_chat, "train failed")

    assert "may not send" in eventually(lambda: held(in_chat)[0].problem)
    assert chat.messages == []


def test_a_password_set_by_link_destroys_destinations_with_other_secrets(portal, in_chat, bob):
    for member in (in_chat, bob):
        member.api.put("/secrets/HF_TOKEN", json={"value": "x"})
    with portal.db.writing() as session:
        link = invitations.invite_to_choose_password(session, in_chat.person)

    assert portal.client().post(link, data={"password": PASSWORD}).status_code == 303

    assert held(in_chat) == []
    assert [len(member.api.get("/secrets").json()["items"]) for member in (in_chat, bob)] == [0, 1]


def test_someone_who_has_left_is_sent_nothing(portal, in_chat, chat):
    with portal.db.writing() as session:
        session.get_one(Person, in_chat.person.id).active = False
    post(in_chat, "while away")
    with portal.db.writing() as session:
        session.get_one(Person, in_chat.person.id).active = True
    post(in_chat, "once back")

    assert eventually(lambda: chat.messages)[0]["title"] == "once back"


def test_mistakes_and_too_many_tests_are_refused(alice, monkeypatch):
    monkeypatch.setattr(outbox, "TESTS_AN_HOUR", 1)

    mistake = add(alice, "mail", "a@lab.test,b@lab.test")
    assert "Give one mail address" in mistake.text
    assert 'value="a@lab.test,b@lab.test"' in mistake.text

    assert add(alice, "mail", "a@lab.test").status_code == 303
    assert "already" in add(alice, "mail", "a@lab.test").text
    assert add(alice, "mail", "b@lab.test").status_code == 429
    assert alice.pages.post(f"{SETTINGS}/test").status_code == 429
    assert len(held(alice)) == 1
