"""No page asks the database more often because it has more to show."""

import uuid
from contextvars import ContextVar

import pytest
from sqlalchemy import event

from app.db import Database
from app.web.security import Protection
from tests.support import servers
from tests.support.lab import Lab
from tests.support.scripted import ScriptedSlurm

_REQUEST = ContextVar("request")


@pytest.fixture
def labelled_requests(monkeypatch):
    protect = Protection.__call__

    async def label(self, scope, receive, send):
        _REQUEST.set(dict(scope.get("headers", ())).get(b"counted-as"))
        await protect(self, scope, receive, send)

    monkeypatch.setattr(Protection, "__call__", label)


def queries(lab):
    """For each page and call, leaving out those of work in the background."""
    engine, statements = lab.portal.service(Database).engine, []

    def note(*_):
        statements.append(_REQUEST.get(None))

    def count(client, path):
        client.get(path, headers={"Counted-As": (label := uuid.uuid4().hex)}).raise_for_status()
        return statements.count(label.encode())

    event.listen(engine, "before_cursor_execute", note)
    asked = [(lab.head.pages, path) for path in lab.pages()]
    asked += [(lab.head.api, path) for path in lab.calls()]
    counts = [(path, count(client, path)) for client, path in asked]
    event.remove(engine, "before_cursor_execute", note)
    return counts


def test_queries_do_not_grow_with_the_lab(labelled_requests, portal, tmp_path):
    with ScriptedSlurm(tmp_path / "site") as site:
        site.set_up()
        site.command("sbatch", "echo $$")
        portal.add_cluster("site", site)
        lab = Lab(portal)
        lab.head.connect("site", "head", servers.PASSWORD)

        lab.grow(members=1, jobs=20, each=2)
        few = queries(lab)
        lab.grow(members=5, jobs=50, each=6)
        many = queries(lab)

    grown = [(path, a, b) for (_, a), (path, b) in zip(few, many, strict=True) if b > a + 1]
    assert not grown
    assert all(count for _, count in many)
