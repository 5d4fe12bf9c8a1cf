"""Large files up and down beside a live log, and a large folder."""

import filecmp
import os
import shlex
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from benchmarks.logs import tab
from benchmarks.slow_line import SlowLine
from benchmarks.timing import Figure, timed

FOLDER = "batchdeck-benchmark-files"
MEGABYTES = 1000
# The whole gigabyte takes six minutes on the slow line.
SLOW_MEGABYTES = int(os.environ.get("SLOW_MEGABYTES", 100))

# Each line is the time of its writing. It ends with its SSH session.
CHATTER = f"""
import random, select, sys, time
with open("{FOLDER}/live.log", "w", 1) as log:
    while not select.select([sys.stdin], [], [], random.uniform(0.01, 0.05))[0]:
        print(time.time(), file=log)
"""


def measure(member, slurm):
    user = member.connection()["username"]
    slurm.run(user, f"mkdir -p {FOLDER}/many")
    try:
        slurm.run(user, f"cd {FOLDER}/many && seq -f 'frame-%g.png' 50000 | xargs touch")
        yield from _large_folder(member, lambda: slurm.run(user, f"ls -l {FOLDER}/many"))
        yield from _transfers(member, slurm, slurm.port, MEGABYTES, "loopback", rounds=3)
        with SlowLine(slurm) as line:
            member.portal.add_cluster("far", slurm, port=line.port)
            member.connect("far", user, slurm.password(user))
            yield from _transfers(member, slurm, line.port, SLOW_MEGABYTES, "100 Mbit/s")
            member.api.post("/clusters/far/disconnect")
    finally:
        slurm.run(user, f"rm -r {FOLDER}")


def _large_folder(member, list_by_ssh):
    def in_browser():
        page.goto(f"/files/{member.cluster}?path={FOLDER}/many")
        page.wait_for_function("() => document.querySelector('#rows tbody tr')")

    def by_api(sort):
        query = {"path": f"{FOLDER}/many", "sort": sort}
        member.api.get(f"/clusters/{member.cluster}/files", params=query).raise_for_status()

    baseline = "`ssh host ls -l`", timed(list_by_ssh, 3)
    with tab(member) as page:
        yield Figure(
            "Open 50,000 files, in Chromium", timed(in_browser, 8), *baseline, median_under=1000
        )
    for sort in ("name", "modified"):
        seconds = timed(lambda sort=sort: by_api(sort), 8)
        yield Figure(f"Open 50,000 files by {sort}, API", seconds, *baseline, median_under=1000)


def _transfers(member, slurm, port, megabytes, line, rounds=1):
    user = member.connection()["username"]
    url = f"{member.portal.url}/api/v1/clusters/{member.cluster}/files/content?path={FOLDER}/ours"
    curl = ["curl", "-fsS", "-H", f"Authorization: Bearer {member.token}", url]
    scp = ["scp", "-q", "-F", slurm.folder / "ssh_config", "-P", str(port)]
    scp += ["-o", f"HostKeyAlias=[{slurm.host}]:{slurm.port}"]
    theirs = f"{user}@{user}:{FOLDER}/theirs"

    with tempfile.TemporaryDirectory() as folder:
        sent, copy, back = (Path(folder, name) for name in ("sent", "copy", "back"))
        with sent.open("wb") as file:
            file.writelines(os.urandom(10**6) for _ in range(megabytes))
        for work, ours, baseline in (
            ("Upload", [*curl, "-T", sent], [*scp, sent, theirs]),
            ("Download", [*curl, "-o", back], [*scp, theirs, copy]),
        ):
            seconds, by_scp, delays, before = [], [], [], _fresh_peak(member)
            for _ in range(rounds):  # In turns, so that other load falls on both alike.
                by_scp.append(_seconds_of(baseline))
                with _live_log(member, slurm, user, delays):
                    seconds.append(_seconds_of(ours))
            growth = f"portal's peak memory {_peak_memory(member) - before:+.0f} MiB"
            title = f"{work} {megabytes} MB, {line} ({growth})"
            yield Figure(title, seconds, "`scp`", by_scp, times_faster=0.5)
            title = f"Log line to client beside the {work.lower()}, {line}"
            yield Figure(title, delays, p95_under=100)
        assert filecmp.cmp(sent, back, shallow=False)
    slurm.run(user, f"rm {FOLDER}/ours {FOLDER}/theirs")


def _seconds_of(command):
    os.sync()  # Neither side pays for writing out the other's file.
    started = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def _fresh_peak(member):
    """Has Linux forget the peak so far, under which a transfer's own could hide."""
    Path(f"/proc/{member.portal.process.pid}/clear_refs").write_text("5")
    return _peak_memory(member)


def _peak_memory(member):
    return member.portal.memory("VmHWM") / 2**20


@contextmanager
def _live_log(member, slurm, user, delays):
    """Notes the delays of the lines written meanwhile. The job never starts: a shell writes."""
    os.sync()
    options = f"--begin=now+1day --output={FOLDER}/live.log"
    job = member.submit(script=f"#!/bin/bash\n#SBATCH {options}\ntrue\n")
    writer = [*slurm.ssh_command(user), f"python3 -c {shlex.quote(CHATTER)}"]

    def watch(events, since):
        for name, data in events:
            written = map(float, data["text"].split()) if name == "log" else ()
            delays.extend(time.time() - moment for moment in written if moment > since)

    with ThreadPoolExecutor() as pool, member.follow(job) as events:
        try:
            with subprocess.Popen(writer, stdin=subprocess.PIPE):
                next(name for name, _ in events if name == "log")
                pool.submit(watch, events, time.time())
                yield
        finally:
            member.cancel(job)
    slurm.run(user, f"rm {FOLDER}/live.log")
