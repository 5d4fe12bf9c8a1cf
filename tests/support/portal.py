"""A portal on a real socket, and people who use it through HTTP."""

import asyncio
import contextlib
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
from functools import cache
from pathlib import Path

import httpx
from argon2 import PasswordHasher

from app.accounts import credentials, people
from app.accounts.access import COOKIE
from app.accounts.models import Role
from app.clusters import registry
from app.db import Database, database_path
from app.main import Server, create_app
from app.schedulers.reports import State
from app.settings import Settings
from tests.support.waiting import eventually

PASSWORD = "correct horse"
COMMAND = str(Path(sys.executable).with_name("batchdeck"))


@cache
def password_hash():
    return PasswordHasher().hash(PASSWORD)


@cache
def empty_database():
    """Made once, since migrating takes longer than most tests."""
    with tempfile.TemporaryDirectory() as folder:
        Database(settings := Settings(data_dir=folder)).close()
        return database_path(settings).read_bytes()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Portal:
    """Runs in a thread of the test's process, so that tests can shorten its timings."""

    def __init__(self, data_dir):
        self.settings = Settings(data_dir=data_dir, port=free_port())
        self.url = f"http://127.0.0.1:{self.settings.port}"
        self.settings.private_data_dir()
        if not (path := database_path(self.settings)).exists():
            path.touch(mode=0o600)
            path.write_bytes(empty_database())
        self.db = Database(self.settings)
        self._clients = contextlib.ExitStack()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        with contextlib.closing(self.db), contextlib.ExitStack() as stack:
            stack.callback(self.stop)
            self._clients.close()

    def start(self):
        self.app = create_app(self.settings)
        self._server = Server(self.app, port=self.settings.port)

        async def serve():
            self._loop = asyncio.get_running_loop()
            await self._server.serve()

        self._thread = threading.Thread(target=asyncio.run, args=(serve(),), daemon=True)
        self._thread.start()
        eventually(lambda: self._server.started)

    def stop(self):
        self._server.should_exit = True
        self._thread.join()

    def call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def service(self, kind):
        return self.app.state.services[kind]

    def client(self, **options):
        options.setdefault("base_url", self.url)
        return self._clients.enter_context(httpx.Client(timeout=60, verify=False, **options))

    def add_person(self, name, role=Role.MEMBER, group=None):
        with self.db.writing() as session:
            group_id = people.ensure_group(session, group).id if group else None
            person = people.add_person(session, name, role, password_hash(), group_id)
            token = credentials.create_token(session, person, "Tests")
            cookie = credentials.start_sign_in(session, person, "Tests", "127.0.0.1")
        return Member(self, person, token, cookie)

    def add_cluster(self, name, server, profile="slurm", jump=None, port=None):
        address = registry.Address(server.host, port or server.port)
        with self.db.writing() as session:
            cluster = registry.add_cluster(session, name, profile, address)
            cluster.host_keys = [server.host_key]
            if jump:
                cluster.jump_host, cluster.jump_port = jump.host, jump.port
                cluster.jump_keys = [jump.host_key]

    def on_exit(self, action):
        self._clients.callback(action)


class PortalProcess(Portal):
    """Runs as `batchdeck serve` does, so that it can be killed."""

    def __init__(self, data_dir, command=COMMAND):
        super().__init__(data_dir)
        self._command = command

    def start(self):
        self.process = subprocess.Popen(
            [self._command, "serve", "--port", str(self.settings.port)],
            env=os.environ | {"BATCHDECK_DATA_DIR": str(self.settings.data_dir)},
            cwd=self.settings.data_dir,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.greeting = self.process.stdout.readline()
        assert httpx.get(f"{self.url}/healthz", timeout=30).status_code == 200

    def memory(self, kind="VmRSS"):
        """In bytes, by its name in /proc."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(re.search(rf"{kind}:\s*(\d+)", status)[1])

    def first_run_link(self):
        return next(line.strip() for line in self.process.stdout if "/join/" in line)

    def stop(self):
        self.process.terminate()
        self.process.communicate()

    def kill(self):
        self.process.kill()
        self.process.communicate()


class Member:
    def __init__(self, portal, person, token, cookie):
        self.portal, self.person, self.token, self.cookie = portal, person, token, cookie
        self.pages = portal.client(cookies={COOKIE: cookie})
        self.api = portal.client(
            base_url=f"{portal.url}/api/v1", headers={"Authorization": f"Bearer {token}"}
        )
        self.cluster = None

    def connect(self, cluster, username, password):
        reply = self.api.post(
            f"/clusters/{cluster}/connect", json={"username": username, "password": password}
        )
        assert reply.status_code == 200, reply.text
        self.cluster = cluster
        return reply.json()

    def connect_to_real(self, cluster, real, username):
        self.connect(cluster, username, real.password(username))
        self.portal.on_exit(lambda: self.api.post(f"/clusters/{cluster}/disconnect"))
        return self

    def use_this_machine(self):
        assert self.pages.post("/clusters/this-machine").status_code == 303
        self.cluster = "this-machine"
        return self

    def connection(self):
        return self.api.get(f"/clusters/{self.cluster}").json()

    def try_submit(self, command=None, *, script=None, key=None, **spec):
        job = {"script": script} if script else {"spec": {"command": command, **spec}}
        headers = {"Idempotency-Key": key} if key else {}
        return self.api.post("/jobs", json={"cluster": self.cluster, **job}, headers=headers)

    def submit(self, command=None, **spec):
        reply = self.try_submit(command, **spec)
        assert reply.status_code == 201, reply.text
        return reply.json()

    def render(self, command="true", **spec):
        return self.scripts("render", spec={"command": command, **spec})

    def scripts(self, action, **body):
        reply = self.api.post(f"/scripts/{action}", json={"cluster": self.cluster, **body})
        assert reply.status_code == 200, reply.text
        return reply.json()

    def jobs(self, **query):
        """By default without those from a shell, which on the test cluster are other tests'."""
        query = {"limit": 500, "from_shell": False, **query}
        return self.api.get("/jobs", params=query).json()["items"]

    def runs(self, job, **query):
        return self.api.get(f"/jobs/{job['id']}/runs", params=query).json()["items"]

    def told_of(self, job):
        items = self.api.get("/notifications").json()["items"]
        return [item for item in items if item["path"] == f"/jobs/{job['id']}"]

    def job(self, job):
        return self.api.get(f"/jobs/{job['id']}").json()

    def wait_for(self, job, state, timeout=60):
        eventually(lambda: self.job(job)["state"] == state, timeout)
        return self.job(job)

    def run_into_outage(self):
        """An idle link is not dialled again, so only a need for it shows that a cluster is down."""

        def is_noticed():
            self.api.get(f"/clusters/{self.cluster}/files")
            return self.connection()["state"] == "unreachable"

        eventually(is_noticed)

    def finish(self, job, timeout=60):
        eventually(lambda: State(self.job(job)["state"]).final, timeout)
        return self.job(job)

    def run(self, command=None, **spec):
        return self.finish(self.submit(command, **spec))

    def cancel(self, job):
        assert self.api.post(f"/jobs/{job['id']}/cancel").status_code == 200
        return self.finish(job)

    def log(self, job, **query):
        return self.api.get(f"/jobs/{job['id']}/log", params=query).text

    @contextlib.contextmanager
    def follow(self, job, headers=None, **query):
        url = f"/jobs/{job['id']}/log/events"
        with self.api.stream("GET", url, params=query, headers=headers) as response:
            assert response.status_code == 200
            yield server_events(response)


def server_events(response):
    """Each event's name and data."""
    name = None
    for line in response.iter_lines():
        if line.startswith("event: "):
            name = line.removeprefix("event: ")
        elif line.startswith("data: "):
            yield name, json.loads(line.removeprefix("data: "))


def text_until(events, wanted=None):
    """The log's text, up to `wanted` or the stream's end."""
    text = ""
    for name, data in events:
        text += data["text"] if name == "log" else ""
        if wanted and wanted in text:
            break
    return text
