"""Submissions go on while the portal, the link, sshd and Slurm's controller fail at random."""

import os
import random
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from app.schedulers.reports import State
from tests.support.portal import PortalProcess
from tests.support.servers import Relay
from tests.support.waiting import eventually

SUBMISSIONS = 500
USERS = [f"alice{number}" for number in range(4)]
COMMANDS = ["true", "true", "sleep 3", "exit 3"]


class Gremlin:
    def __init__(self, portal, relay, slurm):
        self.portal, self.relay, self.slurm = portal, relay, slurm
        self.done = Counter()
        self.dismissed = threading.Event()
        self._chance = random.Random(1)

    def run(self):
        faults = [self.kill_portal, self.kill_portal, self.cut_link, self.cut_link]
        faults += [self.restart_sshd, self.restart_controller]
        while not self.dismissed.wait(self._chance.uniform(1, 3)):
            (fault := self._chance.choice(faults))()
            self.done[fault.__name__] += 1

    def kill_portal(self):
        self._wait_for_a_submission()
        self.portal.kill()
        self.portal.start()

    def cut_link(self):
        self._wait_for_a_submission()
        self.relay.drop_connections()

    def restart_sshd(self):
        with self.slurm.without("sshd"):
            self.relay.drop_connections()  # Open sessions outlive the listener.
            time.sleep(self._chance.uniform(0, 2))

    def restart_controller(self):
        # Now and then for longer than sbatch keeps trying.
        with self.slurm.without("slurmctld"):
            time.sleep(self._chance.choice([0, 0, 1, 12]))

    def _wait_for_a_submission(self):
        """Most of the time nothing is under way, and a fault then proves little."""
        before, deadline = self.relay.passed["up"], time.monotonic() + 2
        while self.relay.passed["up"] < before + 1000 and time.monotonic() < deadline:
            time.sleep(0.001)
        time.sleep(self._chance.uniform(0, 0.01))


def submit(member, name, command, tries):
    """As a careful program would: again and again with the same key, until it has a job."""

    def attempt():
        try:
            reply = member.try_submit(command, name=name, memory="10M", key=name)
        except httpx.TransportError:
            tries["no answer"] += 1
        else:
            assert reply.status_code in (201, 422, 503), reply.text
            tries[reply.json().get("state", reply.status_code)] += 1
            if reply.status_code == 201:
                return reply.json()
        time.sleep(0.3)
        return None

    return eventually(attempt, timeout=300)


def accounting(slurm, user, batch):
    """Each job's name, id, state and exit code."""
    lines = slurm.run(user, "sacct -XnP -S now-2hours -o JobName,JobID,State,ExitCode").splitlines()
    rows = (line.split("|") for line in lines if line.startswith(batch))
    return [(name, job, state.lower(), int(code.split(":")[0])) for name, job, state, code in rows]


def check_against_accounting(member, slurm, user, batch):
    def accounted():
        """It lags, above all after the controller's restart."""
        rows = accounting(slurm, user, batch)
        return len(rows) >= len(ours) and all(State(row[2]).final for row in rows) and rows

    eventually(lambda: all(State(job["state"]).final for job in member.jobs()), 300)
    ours = [(j["name"], j["scheduler_id"], j["state"], j["exit_code"]) for j in member.jobs()]

    assert len({name for name, *_ in ours}) == len(ours) == SUBMISSIONS // len(USERS)
    assert Counter(ours) == Counter(eventually(accounted, 120))
    assert not [job for job in member.jobs(from_shell=True) if job["name"].startswith(batch)]


@pytest.mark.timeout(1800)
@pytest.mark.skipif(os.geteuid() != 0, reason="restarting the test cluster's daemons needs root")
def test_no_job_is_lost_or_doubled_and_each_ends_as_accounting_says(slurm, tmp_path, report):
    batch, tries = uuid.uuid4().hex[:8], Counter()

    def work(member):
        chance = random.Random(member.person.id)
        for number in range(SUBMISSIONS // len(USERS)):
            submit(member, f"{batch}-{number}", chance.choice(COMMANDS), tries)
            time.sleep(chance.uniform(0, 1.5))

    with Relay(slurm) as relay, PortalProcess(tmp_path) as portal, ThreadPoolExecutor() as pool:
        portal.add_cluster("hpc", relay)
        members = {u: portal.add_person(u).connect_to_real("hpc", slurm, u) for u in USERS}
        gremlin = Gremlin(portal, relay, slurm)
        mischief = pool.submit(gremlin.run)
        try:
            list(pool.map(work, members.values()))
        finally:
            gremlin.dismissed.set()
            mischief.result()

        for user, member in members.items():
            check_against_accounting(member, slurm, user, batch)

    assert len(gremlin.done) == 4
    assert tries["submitting"] + tries["no answer"] >= 10
    report(f"{SUBMISSIONS} submissions: faults {dict(gremlin.done)}, answers {dict(tries)}")
