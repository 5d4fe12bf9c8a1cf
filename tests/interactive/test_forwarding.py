"""Between the notebooks' host and a server of the test's own, which stands where Jupyter would."""

import contextlib
import json
import socket
import threading
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect
from websockets.sync.server import serve

from app.interactive.notebooks import holding, servers
from app.remote import channels
from tests.support.notebooks import browser_at_notebooks, ticket_link
from tests.support.terminals import start_session
from tests.support.waiting import eventually

TOKEN = "5" * 48


@dataclass
class Notebook:
    page: str
    path: str
    note: Path
    browser: httpx.Client

    def socket(self):
        request = self.browser.build_request("GET", self.path)
        return connect(
            f"ws://{request.headers['host']}{self.path}",
            sock=socket.create_connection((request.url.host, request.url.port)),
            additional_headers={"Cookie": request.headers["cookie"]},
        )


def tell_token(connection, request):
    if "Upgrade" in request.headers:
        return None
    response = connection.respond(200, request.headers["Authorization"])
    response.headers["Service-Worker-Allowed"] = "/"
    response.headers["Set-Cookie"] = "batchdeck-notebooks=another"
    return response


def echo_in_pieces(connection):
    with contextlib.suppress(ConnectionClosed):
        for message in connection:
            if message == "begin":  # A message of 700 kB that never ends.
                connection.socket.sendall(b"\x82\x7f" + (10**6).to_bytes(8) + bytes(700_000))
                continue
            connection.send([message[:1], message[:0], message[1:]])


@pytest.fixture
def notebook(local, portal, home):
    (programs := home / "bin").mkdir()
    (programs / "activate").write_text("python3() { sleep 60; }\n")
    job = local.wait_for(start_session(local, "jupyter", venv=str(home)), "running")
    path = f"/this-machine/{job['scheduler_id']}/"
    note = portal.settings.data_dir / f"this-machine/sessions/{job['scheduler_id']}/jpserver-1.json"
    eventually(note.parent.exists)
    browser = browser_at_notebooks(portal)
    browser.get(ticket_link(browser, local, path))

    with serve(echo_in_pieces, "127.0.0.1", 0, process_request=tell_token) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        host, port = server.socket.getsockname()
        note.write_text(
            json.dumps({"hostname": host, "port": port, "base_url": path, "token": TOKEN})
        )
        yield Notebook(f"/interactive/jobs/{job['id']}", path, note, browser)


def test_requests_and_messages_pass_whole_up_to_the_limit_of_connections(notebook, monkeypatch):
    with notebook.socket() as kernel:
        for message in ("é" * 100_000, b"\xff\x00", "text again"):
            kernel.send(message)
            assert kernel.recv(10) == message

        reply = notebook.browser.get(notebook.path)
        assert reply.text == f"token {TOKEN}"
        assert not {"set-cookie", "service-worker-allowed"} & set(reply.headers)

        monkeypatch.setattr(channels, "MOST_CHANNELS", 1)
        assert "Close some notebooks" in notebook.browser.get(notebook.path).text


def test_a_members_notebooks_share_one_allowance_for_unfinished_messages(notebook, monkeypatch):
    monkeypatch.setattr(holding, "MOST_HELD", 10**6)

    def echoes(kernel, size):
        with contextlib.suppress(ConnectionClosed):
            kernel.send(message := bytes(size))
            return kernel.recv(10) == message

    def another_echoes(size):
        with notebook.socket() as kernel:
            return echoes(kernel, size)

    with notebook.socket() as kernel:
        assert all(echoes(kernel, 400_000) for _ in range(4))
        assert echoes(kernel, 10)
        kernel.send("begin")

        eventually(lambda: not another_echoes(400_000))
        assert another_echoes(100_000)

    eventually(lambda: another_echoes(900_000))


def test_whoever_has_the_port_after_jupyter_is_not_served(notebook, monkeypatch):
    monkeypatch.setattr(servers, "TRUSTED_FOR", 0)
    assert notebook.browser.get(notebook.path).is_success

    notebook.note.unlink()

    assert "JupyterLab is not running" in notebook.browser.get(notebook.path).text


def test_under_a_public_name_the_page_offers_only_the_direct_way(notebook, local):
    def page(**headers):
        return local.pages.get(notebook.page, headers=headers).text

    eventually(lambda: "Open JupyterLab" in page())

    public = page(Host="lab.example")
    assert f"lab?token={TOKEN}" in public
    assert "Open JupyterLab" not in public
