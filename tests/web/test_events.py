import asyncio
import socket

import pytest

from app.accounts.access import COOKIE
from app.web import admission, events
from app.web.changes import Changes
from tests.support.waiting import eventually


def test_a_quiet_stream_pings_and_then_tells_of_a_change(alice, monkeypatch):
    monkeypatch.setattr(events, "PING_EVERY", 0.05)

    with alice.pages.stream("GET", "/events") as stream:
        lines = stream.iter_lines()
        for awaited in ("event: changed", ": ping", ": ping"):
            assert awaited in lines
        alice.portal.call(announce(alice))
        assert "event: changed" in lines

    assert stream.headers["content-type"].startswith("text/event-stream")


def test_a_page_that_is_closed_gives_its_stream_up(alice, monkeypatch):
    monkeypatch.setattr(admission, "MOST_OPEN", 1)
    request = f"GET /events HTTP/1.1\r\nHost: portal\r\nCookie: {COOKIE}={alice.cookie}\r\n\r\n"

    with socket.create_connection(("127.0.0.1", alice.portal.settings.port)) as tab:
        tab.sendall(request.encode())
        assert tab.recv(100).startswith(b"HTTP/1.1 200")
        assert alice.pages.get("/account").status_code == 429

    eventually(lambda: alice.pages.get("/account").status_code == 200)


async def announce(member):
    member.portal.service(Changes).announce(member.person.id)


@pytest.mark.anyio
@pytest.mark.parametrize("turns", range(8))
async def test_no_ping_follows_the_end_of_a_stream(monkeypatch, turns):
    monkeypatch.setattr(events, "PING_EVERY", 0)
    sent = []

    async def ending():
        yield events.event("changed", 1)
        for _ in range(turns):
            await asyncio.sleep(0)

    async def send(message):
        sent.append(message)

    await events.EventStream(ending())({}, asyncio.Event().wait, send)

    assert [message["more_body"] for message in sent[1:]] == [True] * (len(sent) - 2) + [False]
