"""Which addresses are admitted. Checking one sends nothing and looks up no name."""

import asyncio

import pytest

from app.errors import Invalid
from app.notifications.models import Channel
from app.notifications.sending import Sender
from app.settings import Settings

WORKFLOW = "workflows/abc/triggers/manual/paths/invoke?api-version=1&sp=%2Frun&sv=1.0&sig=s3cr3t"


def check(url, **settings):
    return asyncio.run(Sender(Settings(**settings)).check(Channel.CHAT, url))


@pytest.mark.parametrize(
    ("url", "label"),
    [
        ("https://hooks.slack.com/services/T000/B000/s3cr3t", "Slack"),
        ("https://discord.com/api/webhooks/123/s3cr3t", "Discord"),
        ("tgram://123456789:s3cr3t/42", "Telegram"),
        ("https://chat.googleapis.com/v1/spaces/A/messages?key=k&token=s3cr3t", "Google Chat"),
        (f"https://prod-1.westeurope.logic.azure.com:443/{WORKFLOW}", "Teams"),
        (
            f"https://a.1.environment.api.powerplatform.com/powerautomate/automations/direct/{WORKFLOW}",
            "Teams",
        ),
        ("https://ntfy.sh/s3cr3t", "ntfy"),
        ("ntfys://ntfy.sh/s3cr3t", "ntfy"),
    ],
)
def test_public_chats_need_no_settings(url, label):
    assert check(url) == label


@pytest.mark.parametrize(
    "url",
    [
        "json://other.test/x",
        "json://chat.lab.test:8080/x",
        "json://chat.lab.test@other.test/x",
        "json://chat.lab.test.other.test/x",
        "https://other.test/hooks/x",
        "ntfy://other.test/topic",
        "ntfy://ntfy.sh:8080/topic",
        "ntfy://other?mode=private&token=t",
        "workflows://other.test/abc/sig",
        "workflows://a.logic.azure.com.other.test/abc/sig",
    ],
)
def test_any_other_host_or_port_needs_permission(url):
    with pytest.raises(Invalid, match="may not send"):
        check(url, chat_hosts="chat.lab.test")


@pytest.mark.parametrize(
    "url",
    [
        "slack://T000/B000/x?template=notes.json",
        "slack://T000/B000/x?%74emplate=notes.json",
        "slack://T000/B000/x?to=a;TEMPLATE=notes.json",
        "https://discord.com/api/webhooks/123/x?template=notes.json",
        "ntfy://topic?attach=notes.json",
        "json://chat.lab.test/x?port=8080",
        "json://chat.lab.test/x?redirect=yes",
        "json://chat.lab.test/x?+Host=other.test",
        "jsons://chat.lab.test/x?verify=no",
    ],
)
def test_options_that_read_files_or_steer_requests_are_refused(url):
    with pytest.raises(Invalid, match="Remove the options"):
        check(url, chat_hosts="chat.lab.test")


@pytest.mark.parametrize(
    "url", ["", "words", "file://notes.json", "syslog://", "mailto://chat.lab.test", "json://["]
)
def test_other_schemes_are_refused(url):
    with pytest.raises(Invalid, match="no address of a chat"):
        check(url, chat_hosts="chat.lab.test")


def test_half_an_address_is_refused():
    with pytest.raises(Invalid, match="missing or wrong"):
        check("discord://123")


def test_the_administrator_chooses_schemes_and_hosts(monkeypatch):
    monkeypatch.setenv("BATCHDECK_CHAT_SCHEMES", "slack, mmosts")
    monkeypatch.setenv("BATCHDECK_CHAT_HOSTS", "ntfy.lab.test,Chat.Lab.test")

    assert check("https://chat.lab.test/hooks/s3cr3t") == "Mattermost on chat.lab.test"
    with pytest.raises(Invalid, match=r"allows \(Slack, Mattermost\)"):
        check("http://chat.lab.test/hooks/s3cr3t")
    assert Sender(Settings(chat_schemes="none")).channels == [Channel.PAGE]
    with pytest.raises(Invalid, match="syslog is not supported"):
        Sender(Settings(chat_schemes="slack,syslog"))
