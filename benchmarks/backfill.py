"""Another member's page while a year of 100,000 jobs is fetched, stored and counted.

The test cluster cannot run so many, so a script behind a real SSH server stands in for sacct.
"""

import os
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

from sqlmodel import func, select

from app.jobs.models import Job
from app.usage.ledger import booking
from benchmarks.timing import Figure
from tests.support import servers
from tests.support.usage import History

JOBS = int(os.environ.get("BENCHMARK_BACKFILL", "100000"))

SACCT = r"""#!{python}
import sys, time
asked = dict(word[2:].partition("=")[::2] for word in sys.argv[1:])
edges = (asked.get(edge, "now").removeprefix("now") for edge in ("starttime", "endtime"))
since, until = (time.time() + int(edge or 0) for edge in edges)
ids = set(asked["jobs"].split(",")) if "jobs" in asked else None
for number in range(1, {jobs} + 1):
    start = {now} - ({jobs} + 10 - number) * 360 * 86400 // {jobs}
    wanted = str(number) in ids if ids else since - 60 <= start < until
    for step in ("", ".batch") if wanted else ():
        row = dict(
            JobID=f"{{number}}{{step}}", JobIDRaw=number, State="COMPLETED", ExitCode="0:0",
            Submit=start - 5, Start=start, End=start + 60, Account="es_lab", NodeList="eu-g1",
            AllocTRES="cpu=4,gres/gpu:a100=1,gres/gpu=1,mem=32G,node=1", JobName="train",
            TotalCPU="02:00", MaxRSS=step and "4G", SubmitLine="sbatch train.sh",
        )
        print(*(row.get(name, "") for name in asked["format"].split(",")), "", sep="\x1f")
"""


def measure(member, slurm):
    portal = member.portal
    reader = portal.add_person("reader")
    History(portal, "small").fill([reader], count=200, days=30)

    def is_done():
        with portal.db.reading() as session:
            stored = session.exec(select(func.max(Job.id))).one()
            return stored >= JOBS + 200 and not booking.backlog(session)

    member.api.post("/clusters/hpc/disconnect")
    portal.stop()
    with mock.patch.dict(os.environ, BATCHDECK_HISTORY_DAYS="365"):
        portal.start()
    at_rest = [_visit(reader) for _ in range(60)]
    with tempfile.TemporaryDirectory() as home, servers.SshServer(Path(home)) as server:
        _install_stand_ins(Path(home))
        portal.add_cluster("busy", server)
        portal.add_person("newcomer").connect("busy", "newcomer", servers.PASSWORD)
        began, meanwhile = time.monotonic(), []
        while not is_done():
            meanwhile += [_visit(reader) for _ in range(5)]
    took, worst = time.monotonic() - began, max(meanwhile) * 1000
    print(f"Backfilled {JOBS:,} jobs in {took:.0f} s; slowest page {worst:.0f} ms", file=sys.stderr)
    yield Figure("Jobs page during a backfill", meanwhile, "the same at rest", at_rest)


def _visit(member):
    """After a pause, so that the request arrives in the middle of the background's work."""
    time.sleep(0.2)
    began = time.perf_counter()
    member.pages.get("/jobs").raise_for_status()
    return time.perf_counter() - began


def _install_stand_ins(home):
    scripts = dict.fromkeys(("squeue", "sinfo", "scontrol", "sacctmgr", "sshare"), "#!/bin/sh\n")
    scripts["sacct"] = SACCT.format(python=sys.executable, jobs=JOBS, now=int(time.time()))
    for name, text in scripts.items():
        (home / name).write_text(text)
        (home / name).chmod(0o755)
    for name in (".bashrc", ".profile"):
        (home / name).write_text('PATH="$HOME:$PATH"\n')
