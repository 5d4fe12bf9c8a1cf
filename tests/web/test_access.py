"""Every route, called by everyone: who is let in, and that private text reaches nobody else."""

import contextlib
import json
import re
import sqlite3
from pathlib import Path

import pytest
from fastapi.routing import iter_route_contexts

from app.accounts.access import COOKIE
from app.accounts.models import Role
from app.db import database_path
from app.jobs.models import Job
from app.pipelines.models import Pipeline
from tests.support import library
from tests.support.waiting import eventually

GROUP = {"owner", "teammate", "supervisor"}
MEMBERS = {*GROUP, "admin", "outsider"}
AUDIENCES = {"group": GROUP, "members": MEMBERS, "public": {*MEMBERS, "anonymous"}, "nobody": set()}

# Who may read each text that the owner has left somewhere. All begin with "canary".
READERS = {
    **dict.fromkeys(
        ("command", "variable", "output", "note", "draft", "label"), frozenset({"owner"})
    ),
    **dict.fromkeys(
        ("jobname", "project", "title", "question"), frozenset({"owner", "supervisor"})
    ),
    "shared": GROUP,
    "secret": set(),
}
# Pages whose query reaches for more than their path does.
QUERIES = [
    *(f"{path}?q=canary" for path in ("/jobs", "/jobs.csv", "/templates")),
    *(f"/api/v1{path}?q=canary" for path in ("/jobs", "/templates")),
    *("/compose?again=1", "/compare?job=1&job=2", "/templates/new?job=1", "/jobs?before=2"),
    "/pipelines/new?again=1",
    "/interactive/new?again=1",
    *("/jobs/1/log/search?q=canary", "/api/v1/jobs/1/log/search?q=canary"),
    *(
        f"{path}?group=lab&{query}"
        for path in (
            "/usage",
            "/usage.csv",
            "/usage/jobs",
            "/usage/jobs.csv",
            "/api/v1/usage",
            "/api/v1/usage/jobs",
        )
        for query in ("by=project", "by=template", "member=alice")
    ),
]


def table():
    lines = Path(__file__).with_name("routes.txt").read_text().splitlines()
    for line in filter(re.compile("[A-Z]").match, lines):
        method, path, who, *body = line.split(maxsplit=3)
        yield method, path, AUDIENCES.get(who, set(who.split(","))), json.loads(*body or ["{}"])


def test_the_table_has_every_route(portal):
    routes = {
        (method, route.path)
        for route in iter_route_contexts(portal.app.routes)
        for method in (route.methods or set()) - {"HEAD"}
    }

    assert routes == {(method, path) for method, path, *_ in table()}


@pytest.fixture
def cast(portal, on_box, bob, carol, admin):
    supervisor = portal.add_person("sue", Role.SUPERVISOR, group="lab")
    names = ("owner", "teammate", "supervisor", "admin", "outsider")
    return dict(zip(names, (on_box, bob, supervisor, admin, carol), strict=True))


def add_pipeline(owner, job):
    """Straight into the database, since the owner's workstation has no queue."""
    blueprint = {"steps": [{"name": "a", "spec": {"command": ": canary-command"}}]}
    held = {"blueprint": blueprint, "variables": {"X": "canary-variable"}, "is_open": False}
    with owner.portal.db.writing() as session:
        nodes = [{"step": 0, "name": "a"}]
        session.add(Pipeline(owner_id=owner.person.id, cluster_id=1, name="a", nodes=nodes, **held))
        step = session.get_one(Job, job["id"])
        step.pipeline_id, step.pipeline_step = 1, 0


@pytest.fixture
def ids(cast, admin):
    """Gives the owner one of everything."""
    owner = cast["owner"]
    owner.api.put("/secrets/TOKEN", json={"value": "canary-secret"})
    owner.pages.post("/account/tokens", data={"label": "canary-label"})
    private = {"env": {"X": "canary-variable"}, "secrets": ["TOKEN"], "project": "canary-project"}
    job = owner.run(
        "printf 'canary-%s\\n' output; exit 1 # canary-command", name="canary-jobname", **private
    )
    owner.api.patch(f"/jobs/{job['id']}", json={"note": "canary-note"})
    body = {"to": "supervisor:sue", "question": "canary-question"}
    snapshot = owner.api.post(f"/jobs/{owner.run('true')['id']}/snapshots", json=body).json()
    shared = library.save(owner, ": canary-shared", name="canary-shared", visibility="group")
    draft = library.save(owner, ": canary-draft", name="canary-title")
    library.run(owner, draft)
    admin.pages.post("/people/invitations")
    add_pipeline(owner, owner.run("true"))
    return {
        "cluster": "box",
        "job_id": job["id"],
        "snapshot_id": snapshot["id"],
        "template_id": shared["id"],
        "draft_id": draft["id"],
        "notification_id": eventually(lambda: owner.told_of(job))[0]["id"],
        "secret": re.search(r"/join/([\w-]+)", admin.pages.post("/people/invitations").text)[1],
    }


@pytest.fixture
def undo(portal, box, ids):
    """Takes back whatever a call has changed."""
    keys = box.authorized_keys.read_bytes()
    with (
        contextlib.closing(sqlite3.connect(database_path(portal.settings), timeout=30)) as live,
        contextlib.closing(sqlite3.connect(":memory:")) as saved,
    ):
        live.backup(saved)
        live.execute("PRAGMA synchronous = OFF")
        yield lambda: (saved.backup(live), box.authorized_keys.write_bytes(keys))


def address(path, ids):
    names = {"secrets": "TOKEN", "clusters": "box", "people": "bob", "members": "bob"}
    path = re.sub(r"(\w+)/{name}", lambda match: f"{match[1]}/{names[match[1]]}", path)
    return re.sub(r"{(\w+)}", lambda match: str(ids.get(match[1], 1)), path)


def call(client, member, method, url, body):
    """Whether they were let in, and what they were told. Of a stream, that is its first event."""
    is_api = url.startswith("/api/")
    credential = {"Cookie": f"{COOKIE}={member and member.cookie}"}
    headers = {"Authorization": f"Bearer {member and member.token}"} if is_api else credential
    sent = {} if method == "GET" else {"json" if is_api else "data": body}
    with client.stream(method, url, headers=headers, **sent) as reply:
        is_stream = "event-stream" in reply.headers.get("content-type", "")
        text = next(reply.iter_text(), "") if is_stream else reply.read().decode(errors="replace")
    assert reply.status_code < 500, (method, url, text)
    is_sent_away = not member and "/sign-in" in reply.headers.get("location", "")
    return reply.status_code not in (401, 403, 404) and not is_sent_away, f"{reply.headers}{text}"


def test_everyone_reaches_and_reads_only_what_is_theirs(portal, cast, ids, undo):
    client, wrong, read = portal.client(), [], set()
    calls = [("GET", url, None, {}) for url in QUERIES]
    for method, path, allowed, body in table():
        calls.append((method, address(path, ids), allowed, body))
        if "{template_id}" in path:
            private = address(path.replace("template_id", "draft_id"), ids)
            calls.append((method, private, allowed & {"owner"}, body))

    for method, url, allowed, body in sorted(calls, key=lambda one: one[0] != "GET"):
        for role, member in [*cast.items(), ("anonymous", None)]:
            let_in, text = call(client, member, method, url, body)
            if allowed is not None and let_in != (role in allowed):
                wrong.append(f"{method} {url} {'lets in' if let_in else 'refuses'} the {role}")
            for word in set(re.findall(r"canary-([a-z]+)", text)):
                read.add((word, role))
                if role not in READERS[word]:
                    wrong.append(f"{method} {url} shows the {word} to the {role}")
            if let_in and method != "GET":
                undo()

    assert not wrong, "\n".join(wrong)
    assert read == {(word, role) for word, roles in READERS.items() for role in roles}
