"""A chat and a mail relay on loopback, and posting to a member."""

import email
import email.policy
import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

from app.notifications import outbox
from tests.support.portal import free_port

SETTINGS = "/notifications/settings"
TOKEN = "s3cr3tt0ken"


def post(member, *titles, event=outbox.Event.FAILURE, key=None, body="", path="/jobs/7"):
    with member.portal.db.writing() as session:
        for title in titles:
            outbox.post(
                session,
                member.person.id,
                event,
                key=key or str(uuid.uuid4()),
                title=title,
                body=body,
                path=path,
            )


def listed(member, **query):
    return member.api.get("/notifications", params=query).json()["items"]


def titles(member, **query):
    return [item["title"] for item in listed(member, **query)]


def add(member, kind, address):
    return member.pages.post(f"{SETTINGS}/destinations", data={"kind": kind, kind: address})


class Chat(ThreadingHTTPServer):
    """Answers with `status`, and keeps what it accepted in `messages`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _ChatHandler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"json://{self.host}/{TOKEN}"
        self.status, self.location, self.calls, self.messages = 200, "", 0, []
        self.answering = threading.Event()
        self.answering.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self.shutdown()
        self.server_close()


class _ChatHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        chat = self.server
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        chat.calls += 1
        chat.answering.wait()
        if (status := chat.status) == 200:
            chat.messages.append(message | {"path": self.path})
        self.send_response(status)
        self.send_header("Location", chat.location)
        self.end_headers()

    def log_message(self, *_):
        pass


class Relay:
    def __init__(self):
        self._controller = Controller(self, hostname="127.0.0.1", port=free_port())
        self.url = (
            f"mailto://127.0.0.1:{self._controller.port}?from=batchdeck@lab.test&name=Batchdeck"
        )
        self.refusing, self.messages = False, []

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        if self.refusing:
            return "451 Try again later"
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.messages.append((envelope.rcpt_tos, message))
        return "250 OK"
