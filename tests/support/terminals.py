"""Sessions and terminals, used as a page uses them."""

import json
import re

from playwright.sync_api import expect
from websockets.sync.client import connect

from app.accounts.access import COOKIE


def start_session(member, kind="shell", **fields):
    form = {"cluster": member.cluster, **fields}
    reply = member.pages.post("/interactive/new", params={"kind": kind}, data=form)
    assert reply.status_code == 303, re.findall(r"note-error.*?<", reply.text, re.S)
    job = {"id": int(reply.headers["location"].rpartition("/")[2])}
    member.portal.on_exit(lambda: member.api.post(f"/jobs/{job['id']}/cancel"))
    return job


def screen(page):
    return page.locator(".xterm-rows")


def run(page, command, expected):
    page.locator(".xterm").click()
    page.keyboard.insert_text(command)
    page.keyboard.press("Enter")
    expect(screen(page)).to_contain_text(expected)


class Shell:
    def __init__(self, member, path, origin=None):
        url = member.portal.url
        self.socket = connect(
            url.replace("http", "ws") + path,
            origin=origin or url,
            additional_headers={"Cookie": f"{COOKIE}={member.cookie}"},
            proxy=None,
            max_queue=None,
        ).__enter__()
        member.portal.on_exit(self.socket.close)
        self.status = {}
        self.text = ""

    def receive(self):
        message = self.socket.recv(timeout=30)
        if isinstance(message, str):
            self.status = json.loads(message)
        else:
            self.text += message.decode(errors="replace")
        return message

    def until(self, *states):
        """The status's message, once the terminal is in one of these states."""
        while self.status.get("state") not in states:
            self.receive()
        return self.status["message"]

    def read(self, pattern):
        while not (match := re.search(pattern, self.text)):
            assert self.status.get("state") != "ended", (self.status, self.text)
            if isinstance(output := self.receive(), bytes):
                self.socket.send(json.dumps({"drawn": len(output)}))
        self.text = self.text[match.end() :]
        return match

    def type(self, text):
        self.socket.send(text.encode())

    def ask(self, words):
        """What the shell makes of them."""
        self.until("open", "ended")
        self.type(f'echo "<""<{words}>"">"\r')
        return self.read(r"<<(.*?)>>")[1]
