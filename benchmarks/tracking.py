"""How soon a job's start and end show, and what watching a long queue costs the scheduler."""

import random
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile

from benchmarks.timing import Amount, Figure
from tests.support.portal import server_events

JOBS = 10
WAITING = 200
TABS = 20
MINUTES = 3
POLLERS = 4  # Spread over their interval, or the baseline would be a matter of luck.
COUNTED = ("squeue", "sacct", "sstat", "scontrol", "sinfo", "sshare", "sacctmgr")


def measure(member, slurm):
    folder = f"/cluster/scratch/alice/{uuid.uuid4()}"
    for name in COUNTED:
        slurm.put(
            "alice",
            f"{folder}/{name}",
            f'#!/bin/sh\necho >> {folder}/calls\nexec /usr/bin/{name} "$@"\n',
        )
    with slurm.bashrc_starting_with("alice", f"PATH={folder}:$PATH"):
        member.connect("hpc", "alice", slurm.password("alice"))
    yield _starts_and_ends(member, slurm, "Job start or end to client", times_faster=3)
    queue_up = "sbatch -J waiting --begin=now+1day --wrap true"
    slurm.run("alice", f"for _ in $(seq {WAITING}); do {queue_up}; done")
    try:
        with ThreadPoolExecutor(TABS) as pool:
            closed = threading.Event()
            tabs = [pool.submit(_keep_tab_open, member, closed) for _ in range(TABS)]
            crowded = f"{WAITING} waiting jobs, {TABS} tabs"
            yield _starts_and_ends(member, slurm, f"The same, {crowded}", median_under=1000)
            time.sleep(10)  # The last job's figures are fetched.
            slurm.run("alice", f": > {folder}/calls")
            time.sleep(60 * MINUTES)
            calls = int(slurm.run("alice", f"wc -l < {folder}/calls"))
            yield Amount(f"Scheduler commands, {crowded}", calls / MINUTES, "a minute", under=2)
            closed.set()
            member.run("true")  # Wakes the tabs.
            for tab in tabs:
                tab.result()
    finally:
        slurm.run("alice", f"scancel -n waiting; rm -r {folder}")


def _keep_tab_open(member, closed):
    """Fetches the overview as a page does: once for all that it was told meanwhile."""
    pages, told = member.portal.client(cookies=member.pages.cookies), threading.Event()

    def fetch():
        while told.wait() and not closed.is_set():
            told.clear()
            pages.get("/").raise_for_status()
            time.sleep(0.25)

    with ThreadPoolExecutor(1) as pool, pages.stream("GET", "/events") as response:
        fetching = pool.submit(fetch)
        try:
            for _ in takewhile(lambda _: not closed.is_set(), server_events(response)):
                told.set()
        finally:
            closed.set()
            told.set()
    fetching.result()


def _starts_and_ends(member, slurm, work, **target):
    ours, polled = [], []
    with slurm.kept_connection("alice") as run, ThreadPoolExecutor(POLLERS) as pool:
        for _ in range(JOBS):
            job = member.submit(f"date +%s.%N; sleep {random.uniform(3, 5)}; date +%s.%N")
            phases = [2 * (n + random.random()) / POLLERS for n in range(POLLERS)]
            pollers = [pool.submit(_poll, run, job, phase) for phase in phases]
            with member.follow(job) as events:
                seen = {data["state"]: time.time() for name, data in events if name == "state"}
            happened = dict(
                zip(("running", "completed"), map(float, member.log(job).split()), strict=True)
            )
            ours += [seen[state] - at for state, at in happened.items()]
            for poller in pollers:
                polled += [poller.result()[state.upper()] - at for state, at in happened.items()]
    return Figure(work, ours, "polling each 2 s", polled, **target)


def _poll(run, job, phase):
    seen = {}
    time.sleep(phase)
    while "COMPLETED" not in seen:
        seen.setdefault(
            run(f"squeue -h -t all -o %T -j {job['scheduler_id']}").strip(), time.time()
        )
        time.sleep(2)
    return seen
