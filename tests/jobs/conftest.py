from datetime import timedelta

import pytest

from app.jobs.tracking import pace, reconciling, tracker
from tests.support import servers
from tests.support.scripted import ScriptedSlurm


@pytest.fixture
def brisk(monkeypatch):
    """Tracking that does not wait to be polite."""
    monkeypatch.setattr(pace, "QUIET_INTERVAL", 0.1)
    monkeypatch.setattr(pace, "SECONDS_PER_QUERY", 0.01)
    monkeypatch.setattr(tracker, "MEASURE_EVERY", 0.2)


@pytest.fixture
def site(portal, tmp_path, brisk, monkeypatch):
    """A scripted Slurm, to which nobody has connected yet."""
    monkeypatch.setattr(reconciling, "DOUBT_AFTER", timedelta(0))
    with ScriptedSlurm(tmp_path / "site") as server:
        server.set_up()
        portal.add_cluster("site", server)
        yield server


@pytest.fixture
def on_site(alice, site):
    alice.connect("site", "alice", servers.PASSWORD)
    return alice
