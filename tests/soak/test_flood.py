"""One account answers as much as it may, as often as it can, while a neighbour works."""

import contextlib
import itertools
import statistics
import threading
import time

import httpx
import pytest

from app.db import database_path
from app.spec.quantities import DAY
from tests.support import servers
from tests.support.portal import PortalProcess
from tests.support.scripted import ScriptedSlurm, ago, finished

SECONDS = 60

pytestmark = pytest.mark.timeout(600)


def cancelled_arrays(first):
    return [finished(f"{first + n}_[1-100000]", ago(9), 1, "CANCELLED") for n in range(5)]


def finished_tasks(first):
    return [finished(f"{first}_{task}", ago(9), 1) for task in range(50_000)]


def attempts(first):
    return [finished(1, ago(first + second), 1, "REQUEUED") for second in range(50_000)]


def long_runs(first):
    start = ago(200 * DAY)
    return [
        {"JobID": n, "Submit": start, "Start": start, "Account": n}
        for n in range(first, first + 990)
    ]


def too_much(first):
    return [{"JobID": f"{first + n}_[1-100000]", "State": "PENDING"} for n in range(300_000)]


@pytest.fixture
def portal(tmp_path):
    with PortalProcess(tmp_path / "data") as portal:
        yield portal


def connected(portal, name, folder):
    site = ScriptedSlurm(folder / name).__enter__()
    portal.on_exit(lambda: site.__exit__(None, None, None))
    site.set_up()
    portal.add_cluster(name, site)
    member = portal.add_person(name)
    member.connect(name, name, servers.PASSWORD)
    return member, site


def flood(member, site, answer, done):
    """A refresh earns a round of questions at once."""
    for first in itertools.count(1, 50_000):
        site.queue(*answer(first))
        with contextlib.suppress(httpx.TimeoutException):
            member.api.post("/usage/refresh", timeout=10)
        if done.is_set():
            return


def timed(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def in_words(seconds):
    return f"{statistics.median(seconds) * 1000:.0f} ms, at most {max(seconds):.1f} s"


@pytest.mark.parametrize(
    "answer", [cancelled_arrays, finished_tasks, attempts, long_runs, too_much]
)
def test_the_neighbour_is_served(portal, tmp_path, answer, report, capfd):
    flooder = connected(portal, "flooder", tmp_path)
    neighbour, site = connected(portal, "neighbour", tmp_path)
    site.command("sbatch", "echo $$")
    flooding = threading.Thread(target=flood, args=(*flooder, answer, done := threading.Event()))
    pages, submissions = [], []

    flooding.start()
    try:
        deadline = time.monotonic() + SECONDS
        while time.monotonic() < deadline:
            pages.append(timed(lambda: neighbour.pages.get("/jobs").raise_for_status()))
            submissions.append(timed(lambda: neighbour.submit("true")))
            time.sleep(0.5)
    finally:
        done.set()
        flooding.join()

    peak, size = portal.memory("VmHWM") / 1e6, database_path(portal.settings).stat().st_size / 1e6
    report(
        f"{answer.__name__}, {len(flooder[1].calls('squeue'))} answers: "
        f"pages {in_words(pages)}; submissions {in_words(submissions)}; "
        f"peak {peak:.0f} MB; database {size:.0f} MB"
    )
    assert "Traceback" not in capfd.readouterr().err
    assert statistics.median(submissions) < 1
    assert max(submissions) < 20
    assert max(pages) < 2
    assert peak < 1000
