"""No page asks more of the database because the lab has grown."""

import uuid
from contextvars import ContextVar

import pytest
from sqlalchemy import event, insert

from app.clusters.profiles import Profiles
from app.db import Database
from app.jobs.models import Job
from app.jobs.overview import overview
from app.schedulers.reports import State
from app.web.security import Protection
from tests.support import servers
from tests.support.lab import Lab
from tests.support.scripted import ScriptedSlurm
from tests.support.usage import History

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
    lab.head.api.post("/usage/refresh").raise_for_status()
    engine, labels = lab.portal.service(Database).engine, []

    def note(statement):
        if not statement.startswith("--"):  # These are SQLite's own.
            labels.append(_REQUEST.get(None))

    def ask(client, path):
        client.get(path, headers={"Counted-As": (label := uuid.uuid4().hex)}).raise_for_status()
        return label.encode()

    # At the driver, since reports go past SQLAlchemy.
    event.listen(engine, "checkout", lambda connection, *_: connection.set_trace_callback(note))
    asked = [(lab.head.pages, path) for path in lab.pages()]
    asked += [(lab.head.api, path) for path in lab.calls()]
    with pytest.MonkeyPatch.context() as patch:
        # Tracking may change a job at any moment, and a report would then book it first.
        patch.setattr("app.usage.ledger.booking.backlog", lambda _: 0)
        sent = [(path, ask(client, path)) for client, path in asked]
    # Counted only now, since a page may go on after its answer.
    return [(path, labels.count(label)) for path, label in sent]


def test_queries_do_not_grow_with_the_lab(labelled_requests, portal, tmp_path, monkeypatch):
    # Counting running jobs up to now depends on the clock.
    monkeypatch.setattr("app.usage.ledger.booking.lagging", lambda *_: {})
    with ScriptedSlurm(tmp_path / "site") as site:
        site.set_up()
        site.command("sbatch", "echo $$")
        portal.add_cluster("site", site)
        lab = Lab(portal)
        lab.head.connect("site", "head", servers.PASSWORD)

        lab.grow(members=9, jobs=900, each=2)
        few = queries(lab)
        lab.grow(members=9, jobs=300, each=6)
        many = queries(lab)

    grown = [(path, a, b) for (_, a), (path, b) in zip(few, many, strict=True) if b > a + 1]
    assert not grown
    assert all(count for _, count in many)


def test_the_overview_does_not_read_through_old_jobs(portal, alice):
    old = {"owner_id": alice.person.id, "cluster_id": History(portal).cluster_id, "name": "old"}
    old |= {"unix_user": "alice", "state": State.COMPLETED, "tracked": False}

    def steps_with_more(count):
        with portal.db.writing() as session:
            session.connection().execute(insert(Job), [old] * count)
        steps = []
        with portal.db.reading() as session:
            session.connection().connection.set_progress_handler(lambda: steps.append(1), 100)
            overview(session, portal.service(Profiles), alice.person)
            session.connection().connection.set_progress_handler(None, 0)
        return len(steps)

    few = steps_with_more(100)
    assert steps_with_more(2000) < few + 10
