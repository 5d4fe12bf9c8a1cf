"""A hundred members, each with a login of their own on the real sshd and Slurm."""

import asyncio
import random
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

from app.db import database_path
from tests.support.portal import PortalProcess
from tests.support.waiting import eventually

USERS = [f"member{number}" for number in range(100)]
MINUTES = 10
BETWEEN_CLICKS = 15
BETWEEN_SUBMISSIONS = 300
PAGES = ["/", "/jobs", "/compose", "/templates", "/usage", "/pipelines", "/notifications"]
# A line a second, without starting a process for each: the cluster shares our cores.
TRAINING = "exec 3<> <(:); while :; do echo step $((++step)); read -t 1 -u 3 || true; done"

pytestmark = pytest.mark.timeout(1800)


@pytest.fixture
def portal(tmp_path):
    portal = PortalProcess(tmp_path)
    database_path(portal.settings).unlink()  # A start that migrates must be as frugal.
    with portal:
        yield portal


@pytest.fixture
def crowd(slurm, portal):
    """Each member with a job. The test cluster runs 64 of them, and the others wait."""
    if not (slurm.folder / "keys" / USERS[-1]).exists():
        pytest.skip("the test cluster has too few users (TESTCLUSTER_CROWD=100)")
    portal.add_cluster("hpc", slurm)
    members = [portal.add_person(user, group="lab") for user in USERS]
    passwords = {user: slurm.password(user) for user in USERS}

    def join(member, user):
        member.connect("hpc", user, passwords[user])
        return member, member.submit(TRAINING, name="training", memory="50M", time="1h")

    def leave(member):
        for job in member.jobs():
            member.api.post(f"/jobs/{job['id']}/cancel")
        member.api.post("/clusters/hpc/disconnect")

    with ThreadPoolExecutor(4) as pool:
        try:
            yield dict(pool.map(join, members, USERS))
        finally:
            list(pool.map(leave, members))


def remote_processes():
    listing = subprocess.run(
        ["ps", "-o", "stat=,comm=", "-u", ",".join(USERS)], capture_output=True
    )
    rows = map(str.split, listing.stdout.decode().splitlines())
    return [name for state, name, *_ in rows if not state.startswith("Z")]


def test_all_reconnect_after_a_restart_without_tripping_sshd(crowd, portal, slurm, report):
    log = slurm.folder / "log" / "sshd.log"
    portal.stop()
    eventually(lambda: "python3" not in remote_processes())
    known, began = log.stat().st_size, time.monotonic()

    portal.start()

    eventually(lambda: remote_processes().count("python3") == len(USERS), timeout=120)
    report(f"{len(USERS)} members reconnected in {time.monotonic() - began:.0f} s")
    since = log.read_bytes()[known:]
    assert since.count(b"Accepted publickey") == len(USERS)
    assert b"MaxStartups" not in since


@dataclass
class Reading:
    megabytes: float
    descriptors: int
    processes: int

    @classmethod
    def of(cls, portal):
        descriptors = len(list(Path(f"/proc/{portal.process.pid}/fd").iterdir()))
        return cls(portal.memory() / 1e6, descriptors, len(remote_processes()))


class Visitor:
    """Has three pages open, which fetch themselves when told to, and clicks on others."""

    def __init__(self, member, job, seconds):
        self.member, self.job, self.seconds = member, job, seconds
        self.log_events = 0
        self._chance = random.Random(member.person.id)
        self._client = httpx.AsyncClient(
            base_url=member.portal.url, cookies=member.pages.cookies, timeout=60, verify=False
        )

    async def visit(self):
        own = f"/jobs/{self.job['id']}"
        await asyncio.sleep(self._chance.uniform(0, BETWEEN_CLICKS))
        async with self._client, asyncio.TaskGroup() as tabs:
            for page, events in (("/", "/events"), ("/jobs", "/events"), (own, f"{own}/events")):
                tabs.create_task(self._keep_open(page, events))
            tabs.create_task(self._click())
            tabs.create_task(self._submit())

    async def _fetch(self, page):
        began = time.perf_counter()
        (await self._client.get(page)).raise_for_status()
        self.seconds.append(time.perf_counter() - began)

    async def _keep_open(self, page, events):
        while True:
            async with self._client.stream("GET", events) as stream:
                async for line in stream.raise_for_status().aiter_lines():
                    self.log_events += line == "event: log"
                    if line == "event: changed":
                        await self._fetch(page)

    async def _click(self):
        while True:
            await asyncio.sleep(self._chance.expovariate(1 / BETWEEN_CLICKS))
            await self._fetch(self._chance.choice(PAGES))

    async def _submit(self):
        while True:
            await asyncio.sleep(self._chance.expovariate(1 / BETWEEN_SUBMISSIONS))
            await asyncio.to_thread(self.member.submit, "true", gpus={"count": 1})


async def watch(visitors, portal):
    """A reading every ten seconds. A visitor's error ends the watch."""
    readings = []
    async with asyncio.TaskGroup() as group:
        visits = [group.create_task(visitor.visit()) for visitor in visitors]
        for _ in range(MINUTES * 6):
            await asyncio.sleep(10)
            readings.append(await asyncio.to_thread(Reading.of, portal))
        for visit in visits:
            visit.cancel()
    return readings


def test_three_hundred_open_pages_stay_quick_and_nothing_grows(crowd, portal, report, capfd):
    seconds = []
    visitors = [Visitor(member, job, seconds) for member, job in crowd.items()]

    readings = asyncio.run(watch(visitors, portal))

    half = len(readings) // 2
    earlier, later = (
        Reading(*map(statistics.median, zip(*(vars(one).values() for one in minute), strict=True)))
        for minute in (readings[half - 6 : half], readings[-6:])
    )
    p95 = statistics.quantiles(seconds, n=20)[-1]
    peak = max(reading.megabytes for reading in readings)
    report(
        f"{len(seconds):,} pages: median {statistics.median(seconds) * 1000:.0f} ms, "
        f"p95 {p95 * 1000:.0f} ms; {sum(visitor.log_events for visitor in visitors):,} log events; "
        f"peak {peak:.0f} MB; half-way {earlier}, at the end {later}"
    )
    assert "Traceback" not in capfd.readouterr().err
    assert sum(visitor.log_events > 50 * MINUTES for visitor in visitors) >= 60
    assert peak < 200
    assert later.megabytes < earlier.megabytes * 1.03
    assert later.descriptors < earlier.descriptors * 1.05
    assert later.processes < earlier.processes * 1.05
