"""What is particular to LSF, against the stand-ins."""

from datetime import timedelta

import pytest
from sqlmodel import update

from app.clusters.models import Connection
from app.db import now
from app.schedulers.base import Selection
from app.schedulers.reports import State, Usage
from tests.support.sites import Site
from tests.support.waiting import eventually

WORK = 'echo kept >"$TMPDIR/out/file"; echo ready; sleep 100'
PATIENT = """echo kept >"$TMPDIR/out/file"; python3 -c '
import os, signal, time
signal.signal(signal.SIGUSR1, lambda *_: os.write(1, b"warned"))
print("ready")
time.sleep(100)'"""


def saved(lsf, job):
    return (lsf.home / "results" / job["scheduler_id"] / "out" / "file").read_text()


def test_a_script_on_the_cluster_runs_unchanged_with_overrides(on_lsf, lsf):
    (lsf.home / "run").mkdir()
    (lsf.home / "run" / "old.log").write_text("stale\n")
    script = (
        '#!/bin/bash\n#BSUB -J "fit[1-9]" -oo old.log -e by%J/%I.err\n'
        '#BSUB -R "rusage[mem=100,tmp=5] select[a]" -R b\npwd; echo "$LSB_JOBINDEX" >&2\n'
    )
    (lsf.home / "run" / "a.sh").write_text(script)
    overrides = {"memory": "1G", "cpus": 2, "array": "4", "time": "61s"}
    body = {"cluster": "lsf", "path": "run/a.sh", "overrides": overrides}
    Site(on_lsf)  # Once surveyed, the cluster is known to reserve for each core.

    job = on_lsf.finish(on_lsf.api.post("/jobs", json=body).json())

    assert (job["script"], job["name"], job["state"]) == (script, "fit", "completed")
    assert (on_lsf.log(job), on_lsf.log(job, stream="stderr")) == (f"{lsf.home}/run\n", "4\n")
    (given,) = map(" ".join, lsf.calls("bsub"))
    for words in ("rusage[mem=512,tmp=5]", "select[a && b]", "-n 2", "-W 0:02", "-J fit[4]"):
        assert words in given


@pytest.mark.parametrize("at_once", [False, True])
def test_a_cancelled_job_saves_its_results(on_lsf, lsf, at_once):
    job = on_lsf.submit(WORK, results={})
    eventually(lambda: on_lsf.log(job) == "ready\n")

    on_lsf.api.post(f"/jobs/{job['id']}/cancel", params={"now": at_once})

    assert (on_lsf.finish(job)["state"], saved(lsf, job)) == ("cancelled", "kept\n")
    assert lsf.calls("bkill")[-1] == [job["scheduler_id"]]


def test_a_job_is_warned_and_then_times_out(portal, on_lsf, lsf):
    with portal.db.writing() as session:  # Or else, by LSF's whole minutes, the job is older.
        session.exec(update(Connection).values(created_at=now() - timedelta(minutes=1)))
    job = on_lsf.submit(PATIENT, time="100m", results={}, warning={"before": "99m"})
    eventually(lambda: on_lsf.log(job) == "ready\n")

    lsf.configure(minute=0.5)
    eventually(lambda: "warned" in on_lsf.log(job))
    lsf.configure(minute=0)

    ended = on_lsf.finish(job)
    assert (ended["state"], ended["reason"]) == ("timeout", "TERM_RUNLIMIT")
    assert saved(lsf, job) == "kept\n"
    assert eventually(lambda: on_lsf.job(job)["repair"]) == "3 hours 20 minutes"


def test_a_sweeps_failed_task_runs_again_with_its_own_values(on_lsf):
    job = on_lsf.run('echo "$X"; [ "$X" != b ]', sweep={"grid": {"X": ["a", "b"]}})

    again = on_lsf.api.post(f"/jobs/{job['id']}/again", json={"tasks": "failed"}).json()

    assert (on_lsf.finish(again)["tasks"], on_lsf.log(again, task=2)) == ({"failed": 1}, "b\n")


def test_a_sweeps_table_shows_the_values_that_each_task_got(on_lsf):
    job = on_lsf.run('echo "$X"', sweep={"grid": {"X": ["c", "a", "b"]}})

    rows = on_lsf.api.get(f"/jobs/{job['id']}/tasks", params={"sort": "$X"}).json()["items"]

    assert [(row["task"], row["parameters"]["X"]) for row in rows] == [(2, "a"), (3, "b"), (1, "c")]
    assert on_lsf.log(job, task=2) == "a\n"


def test_holding_leaves_running_tasks_alone(on_lsf, lsf):
    site, job = Site(on_lsf), on_lsf.submit("sleep 100", array="1-3%1")
    scheduler, whole = site.scheduler, [Selection(job["scheduler_id"])]
    site.wait_for(job, State.RUNNING, State.PENDING)

    site.run(scheduler.hold(site.target, whole, release=False))
    site.run(scheduler.hold(site.target, whole, release=False))

    running, held = site.reports(job)
    assert (running.state, held.state) == (State.RUNNING, State.HELD)
    assert len(lsf.calls("bstop")) == 1  # With no id, it would have taken the latest job.
    used = site.ask(scheduler.usage(site.target, [running.own_id]))
    assert used == {running.own_id: Usage(1, 9)}
    with pytest.raises(ValueError, match="whole array"):
        scheduler.cancel(site.target, [Selection(job["scheduler_id"], "0")], gently=False)


def test_a_job_whose_reply_is_lost_and_which_bjobs_forgets_is_found_in_the_history(on_lsf, lsf):
    lsf.configure(loses_replies=True, forgotten=["101"])

    job = on_lsf.submit("exit 7")

    assert job["state"] == "submitting"
    ended = on_lsf.finish(job)
    assert (ended["scheduler_id"], ended["state"], ended["exit_code"]) == ("101", "failed", 7)
    assert len(lsf.calls("bsub")) == 1


def test_the_queues_limits_are_discovered(on_lsf):
    Site(on_lsf)

    (finding,) = on_lsf.render(time="5h", partition="normal")["findings"]

    assert finding["message"] == "normal allows at most 4 hours."
    for page in ("/clusters/lsf", "/compose"):
        assert "Partition" not in on_lsf.pages.get(page).text


def test_a_typed_command_brings_its_script_from_the_cluster(on_lsf, lsf):
    (lsf.home / "a.sh").write_text(
        "#BSUB -W 1:00 -n 2\r\n#BSUB \u2013J \u201cmy fit\u201d\r\nhostname\r\n"
    )

    spec = on_lsf.scripts("import", script="bsub -W 30 < a.sh")["spec"]

    wanted = {"time": "30m", "cpus": 2, "name": "my fit", "command": "hostname"}
    assert spec == {"version": 1, "workdir": str(lsf.home), **wanted}
