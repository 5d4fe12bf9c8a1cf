"""The cast: an administrator, alice, her teammate bob, and carol from another group."""

import gc
import logging
import shutil
import traceback
import uuid
from collections import Counter
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from app.accounts.models import Role
from app.cli import batchdeck
from tests.support import servers
from tests.support.lsf import StandInLsf
from tests.support.portal import Portal
from tests.support.slurm import ALICE, JUPYTER, RealCluster, shared_users

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--everything", action="store_true", help="fail if any test is left out")


def pytest_collection_modifyitems(items):
    """Files with a test that needs extra time start first, so that the others run beside them."""
    slow = {item.path for item in items if item.get_closest_marker("timeout")}
    items.sort(key=lambda item: item.path not in slow)
    gc.freeze()  # As the portal does: collections need not walk all that was imported.


def pytest_terminal_summary(terminalreporter):
    reasons = Counter(report.longrepr[2] for report in terminalreporter.stats.get("skipped", []))
    for reason, count in reasons.items():
        terminalreporter.line(f"Left out {count}: {reason.removeprefix('Skipped: ')}", yellow=True)


def pytest_sessionfinish(session):
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and session.config.getoption("everything"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def program():
    """Finds a program, or leaves the test out."""
    return lambda name: shutil.which(name) or pytest.skip(f"{name} is not installed")


@pytest.fixture(scope="session")
def slurm():
    return RealCluster.find() or pytest.skip("the test cluster is not up (sudo make cluster)")


@pytest.fixture(scope="session")
def containers(slurm):
    if not slurm.has_containers:
        pytest.skip("the test cluster has no Apptainer (TESTCLUSTER_APPTAINER=1)")


@pytest.fixture(scope="session")
def jupyter(slurm):
    if not Path(JUPYTER, "installed").exists():
        pytest.skip("the test cluster has no JupyterLab (TESTCLUSTER_JUPYTER=1)")
    return JUPYTER


@pytest.fixture(autouse=True)
def _end_of_turn():
    yield
    shared_users.release()


@pytest.fixture(autouse=True)
def _no_history(monkeypatch):
    """The test cluster remembers the jobs of every earlier test."""
    monkeypatch.setenv("BATCHDECK_HISTORY_DAYS", "0")


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Keeps jobs on "this machine" away from the developer's own home folder."""
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    return home


@pytest.fixture
def portal(tmp_path, home, caplog):
    with Portal(tmp_path / "data") as portal:
        yield portal
        failures = [r for r in caplog.get_records("call") if r.levelno >= logging.ERROR]
    assert not [traceback.format_exception(r.exc_info[1])[-3:] for r in failures if r.exc_info]


@pytest.fixture
def cli(portal):
    def run(line, stdin=None, data_dir=portal.settings.data_dir):
        runner = CliRunner(env={"BATCHDECK_DATA_DIR": str(data_dir)})
        return runner.invoke(batchdeck, line, input=stdin)

    return run


@pytest.fixture
def admin(portal):
    return portal.add_person("admin", Role.ADMIN)


@pytest.fixture
def alice(portal):
    return portal.add_person("alice", group="lab")


@pytest.fixture
def bob(portal):
    return portal.add_person("bob", group="lab")


@pytest.fixture
def carol(portal):
    return portal.add_person("carol", group="other")


@pytest.fixture
def local(admin):
    """The administrator, on the portal's own machine."""
    return admin.use_this_machine()


@pytest.fixture
def box(portal, tmp_path):
    """A workstation called "box", reached over SSH."""
    with servers.SshServer(tmp_path / "box") as server:
        portal.add_cluster("box", server, "workstation")
        yield server


@pytest.fixture
def on_box(alice, box):
    alice.connect("box", "alice", servers.PASSWORD)
    return alice


@pytest.fixture
def lsf(portal, tmp_path):
    """A cluster called "lsf", whose commands are stand-ins."""
    with StandInLsf(tmp_path / "lsf") as server:
        portal.add_cluster("lsf", server, "lsf")
        yield server


@pytest.fixture
def on_lsf(alice, lsf):
    alice.connect("lsf", "alice", servers.PASSWORD)
    return alice


@pytest.fixture
def on_slurm(slurm, portal, alice):
    portal.add_cluster("hpc", slurm)
    return alice.connect_to_real("hpc", slurm, ALICE)


@pytest.fixture
def on_euler(slurm, portal):
    """dave, to whom the test cluster applies Euler's rules."""
    portal.add_cluster("euler", slurm, "euler")
    return portal.add_person("dave").connect_to_real("euler", slurm, "dave")


@pytest.fixture
def folder(slurm):
    """A new folder of alice's on the cluster."""
    path = f"/cluster/scratch/{ALICE}/{uuid.uuid4()}"
    slurm.run(ALICE, f"mkdir {path}")
    yield path
    slurm.run(ALICE, f"rm -rf {path}", check=False)
