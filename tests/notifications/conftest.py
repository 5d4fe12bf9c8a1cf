import asyncio
from datetime import timedelta

import pytest

from app.notifications import apart, courier, deliveries
from tests.support.notifications import Chat, Relay


@pytest.fixture
def chat():
    with Chat() as chat:
        yield chat


@pytest.fixture
def relay():
    with Relay() as relay:
        yield relay


@pytest.fixture
def home(home, monkeypatch, chat, relay):
    """Every portal here has a relay, allows one chat host, and hardly waits."""
    monkeypatch.setenv("BATCHDECK_MAIL_URL", relay.url)
    monkeypatch.setenv("BATCHDECK_CHAT_HOSTS", chat.host)
    monkeypatch.setattr(courier, "GATHER", 0)
    monkeypatch.setattr(deliveries, "PAUSE", timedelta(0))
    monkeypatch.setattr(deliveries, "BACK_OFF", [timedelta(seconds=0.02)])
    return home


@pytest.fixture
def real_processes():
    """Lets Apprise run as it does in production, at half a second a message."""


@pytest.fixture(autouse=True)
def _apprise_in_threads(request, monkeypatch):
    if "real_processes" not in request.fixturenames:
        monkeypatch.setattr(apart, "call", asyncio.to_thread)
