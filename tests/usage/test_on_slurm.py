"""The figures against a sum over `sacct -D` that shares no code with the portal."""

import re
import time
import uuid
from collections import Counter
from datetime import UTC, datetime

import pytest

from tests.support.usage import by_key, group_path, usage
from tests.support.waiting import eventually

RTX, A100 = "nvidia_geforce_rtx_4090", "nvidia_a100_80gb_pcie"
FIGURES = ("gpu_hours", "cpu_hours", "ram_gib_hours", "jobs")


@pytest.fixture(autouse=True)
def _some_history(_no_history, monkeypatch):
    monkeypatch.setenv("BATCHDECK_HISTORY_DAYS", "1")


def sacct(slurm, user, options):
    text = slurm.run(user, f"SLURM_TIME_FORMAT=%s sacct -D -X -nP {options}")
    return [line.split("|") for line in text.splitlines()]


def summed(slurm, user, start, end, account=None):
    total, jobs = Counter(), set()
    for job, charged, began, ended, tres in sacct(
        slurm, user, "-S now-1hour -o JobID,Account,Start,End,AllocTRES"
    ):
        if not began.isdigit() or not tres or account not in (None, charged):
            continue
        began, ended = int(began), int(ended) if ended.isdigit() else end
        if began >= end or (ended <= start and began < start):
            continue
        jobs.add(job.partition("_")[0])
        hours = (min(ended, end) - max(began, start)) / 3600
        held = dict(part.split("=") for part in tres.split(","))
        size, unit = re.fullmatch(r"([\d.]+)(\w)", held["mem"]).groups()
        total["ram_gib_hours"] += hours * float(size) * 1024 ** ("MGT".index(unit) - 1)
        total["cpu_hours"] += hours * int(held["cpu"])
        total["gpu_hours"] += hours * int(held.get("gres/gpu", 0))
        total[A100] += hours * int(held.get(f"gres/gpu:{A100}", 0))
    total["jobs"] = len(jobs)
    return total


def test_totals_equal_an_independent_sum(slurm, portal, bob, prof):
    name, began = uuid.uuid4().hex, int(time.time())

    def submit(options, command):
        line = f"sbatch --parsable -J {name} -t 5 -o /dev/null {options} --wrap '{command}'"
        return slurm.run("bob", line).strip()

    def states():
        return Counter(row[0] for row in sacct(slurm, "bob", f"--name={name} -o State"))

    submit(f"-A other -a 1-3 -c 2 --mem=1500M --gpus={RTX}:1", "sleep 2")
    submit(f"-A lab --mem=3G --gpus={A100}:2", "sleep 3; false")
    requeued = submit(
        "-A other --requeue --gpus=1", '[ "$SLURM_RESTART_COUNT" ] || sleep 99; sleep 2'
    )
    running = submit("-A other -c 3", "sleep 200")
    portal.on_exit(lambda: slurm.run("bob", f"scancel {running} {requeued}"))
    eventually(lambda: states() == {"COMPLETED": 3, "FAILED": 1, "RUNNING": 2}, 90)
    slurm.run("bob", f"scontrol requeue {requeued}")
    eventually(lambda: slurm.show_job("bob", requeued)["JobState"] == "PENDING")
    # A node refuses to launch a job in the second in which it killed that job.
    slurm.run("bob", f"scontrol update job={requeued} StartTime=now+2")
    eventually(lambda: states() == {"COMPLETED": 4, "FAILED": 1, "REQUEUED": 1, "RUNNING": 1}, 90)
    end = int(time.time())
    middle = int(sacct(slurm, "bob", f"-j {requeued} -o Start")[0][0]) + 1
    assert "carol" not in slurm.run("bob", "sacct -a -X -n -S now-1day -o User")

    def agrees(key, account=None):
        """Over closed periods, since other tests run jobs as bob too."""
        for span in ((began, end), (began, middle), (middle, end)):
            expected = summed(slurm, "bob", *span, account)
            period = [datetime.fromtimestamp(edge, UTC).isoformat() for edge in span]
            found = usage(prof, *period, member=key)["total"]
            found[A100] = by_key(prof, *period, member=key, by="gpu").get(A100, 0)
            if any(found[one] != pytest.approx(expected[one]) for one in (*FIGURES, A100)):
                print(span, expected, found)
                return False
        return expected["gpu_hours"] > 0

    def refreshed(member):
        return member.api.post("/usage/refresh").json()["complete"]

    # carol coordinates `other`, so her sacct shows bob's jobs in that account and no others.
    portal.add_cluster("hpc", slurm)
    prof.connect_to_real("hpc", slurm, "carol")
    prof.api.post(f"{group_path(prof)}/accounts", json={"cluster": "hpc", "account": "other"})
    eventually(lambda: refreshed(prof) and agrees("bob on hpc", "other"))

    bob.connect_to_real("hpc", slurm, "bob")
    eventually(lambda: refreshed(bob) and agrees("bob"))
    assert "bob on hpc" not in by_key(prof)
