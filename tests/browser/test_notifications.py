import pytest
from playwright.sync_api import expect

from app.notifications.outbox import Event
from tests.support.notifications import SETTINGS, Chat, Relay, add, post
from tests.support.pages import click, fill


@pytest.fixture
def chat():
    with Chat() as chat:
        yield chat


@pytest.fixture
def home(home, monkeypatch, chat):
    with Relay() as relay:
        monkeypatch.setenv("BATCHDECK_MAIL_URL", relay.url)
        monkeypatch.setenv("BATCHDECK_CHAT_HOSTS", chat.host)
        yield home


def test_news_arrives_on_any_page_and_is_read(open_page, look, alice):
    page = open_page(alice)
    count, toasts = page.locator("#unread"), page.locator(".news")
    post(alice, "prepare-data completed", event=Event.END, body="It ran for 12m on euler.")
    page.goto("/account")  # Which has no stream of its own.

    post(alice, "train ran out of memory", body="It asked for 32 GB.", path="/notifications")
    expect(count).to_have_text("2")
    expect(toasts).to_have_count(1)
    toasts.get_by_role("link").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Notifications")
    expect(count).to_have_text("1")

    post(alice, "sweep has left its GPU idle for 30m", event=Event.IDLE_GPU)
    expect(page.locator("#inbox .unread")).to_have_count(2)
    expect(toasts).to_contain_text("sweep")
    look(page, "notifications")
    click(page, "Dismiss")
    expect(toasts).to_have_count(0)
    click(page, "Mark all read")
    expect(count).to_be_hidden()


def test_a_member_sets_up_a_chat_and_sees_whether_it_works(open_page, look, alice, chat):
    page = open_page(alice, viewport={"width": 375, "height": 740}, color_scheme="dark")
    add(alice, "mail", "alice@lab.test")
    page.goto(SETTINGS)
    row = page.get_by_role("listitem").filter(has_text="Mattermost")

    fill(page, {"Chat webhook": f"http://{chat.host}/hooks/s3cr3t"})
    click(page, "Add chat")
    expect(row).to_contain_text("Delivered")

    chat.status = 404
    page.get_by_label("A job starts: Chat").check()
    click(page, "Send a test")
    expect(page.locator(".news")).to_contain_text("A test from Batchdeck")
    expect(row).to_contain_text("Not delivered")
    click(page, "Dismiss")
    look(page, "notification-settings-phone")

    click(page, "Save")
    expect(page.get_by_text("Saved")).to_be_visible()
    expect(page.get_by_label("A job starts: Chat")).to_be_checked()
