"""Tracking where Slurm is silent, late or odd. Stand-ins for its commands give the answers."""

import re
import time
from datetime import timedelta

import pytest

from app.jobs.examining import examiner
from app.jobs.tracking import reconciling, tracker
from tests.support import servers
from tests.support.scripted import ago, finished
from tests.support.waiting import eventually

NO_ACCOUNTING = "echo Slurm accounting storage is disabled >&2; exit 1"


@pytest.fixture
def with_history(portal, alice, site):
    """Connects alice to a cluster that has these rows in its accounting."""

    def connect(*rows, jobs=1):
        portal.settings.history_days = 365
        if rows:
            site.accounting(*rows)
        alice.connect("site", "alice", servers.PASSWORD)
        eventually(lambda: len(alice.jobs(from_shell=True)) == jobs)
        return alice.jobs(from_shell=True)

    return connect


def test_while_accounting_is_down_a_job_keeps_its_state_and_pages_say_why(on_site, site):
    site.command("sacct", "echo 'sacct: error: Problem talking to the database' >&2; exit 1")
    job = on_site.submit("true")

    eventually(lambda: "is not answering" in on_site.pages.get("/jobs").text)
    assert on_site.job(job)["state"] == "pending"


@pytest.mark.parametrize("sacct", ["true", NO_ACCOUNTING])
def test_a_job_of_which_there_is_no_record_is_unknown_and_never_finished(on_site, site, sacct):
    site.command("sacct", sacct)

    assert "no record" in on_site.wait_for(on_site.submit("true"), "unknown")["reason"]


def test_an_old_job_with_the_same_id_is_not_taken_for_this_one(on_site, site):
    site.accounting(finished(7, 1_000_000_000, 1))

    assert on_site.wait_for(on_site.submit("true"), "unknown")["exit_code"] is None
    assert len(site.calls("sacct")) > 1


def test_a_job_that_the_queue_has_forgotten_is_found_in_accounting(on_site, site):
    job = on_site.submit("true")
    site.accounting(finished(7, ago(0), 1, "FAILED", ExitCode="3:0"))

    assert eventually(lambda: on_site.job(job)["exit_code"]) == 3


def test_a_start_does_not_wait_for_the_figures_of_another_job(alice, site, monkeypatch):
    monkeypatch.setattr(tracker, "MEASURE_EVERY", 600)
    monkeypatch.setattr(reconciling, "DOUBT_AFTER", timedelta(hours=1))
    ended, next_job = finished(6, ago(2), 1), {"JobID": 7, "Submit": ago(1)}
    site.queue(ended, next_job | {"State": "PENDING"})
    alice.connect("site", "alice", servers.PASSWORD)
    eventually(lambda: sum("--jobs" in call for call in site.calls("sacct")) > 1)

    site.command("sacct", "while test -e ~/started; do sleep 0.1; done")
    alice.portal.on_exit((site.home / "started").unlink)
    site.queue(ended, next_job | {"Start": ago(0)}, first="touch ~/started")

    eventually(lambda: "running" in [job["state"] for job in alice.jobs(from_shell=True)], 15)


def test_accounting_that_lags_neither_revives_a_job_nor_spoils_its_exit_code(on_site, site):
    start = ago(0)
    site.accounting({"JobID": 7, "Submit": start, "Start": start})
    site.queue(finished(7, start, 1, "FAILED", ExitCode=255 << 8))
    job = eventually(lambda: on_site.jobs(from_shell=True))[0]
    assert on_site.finish(job)["exit_code"] == 255

    site.queue()
    site.accounting(finished(7, start, 1, "FAILED", ExitCode="127:0"))
    asked = len(site.calls("squeue"))
    eventually(lambda: on_site.jobs() == [] and len(site.calls("squeue")) > asked + 2)

    assert (on_site.job(job)["state"], on_site.job(job)["exit_code"]) == ("failed", 255)


def test_without_accounting_a_job_is_followed_and_pages_say_what_is_missing(alice, site):
    site.command("sacct", NO_ACCOUNTING)
    site.queue({"JobID": 54, "JobName": "live", "Submit": (start := ago(9)), "Start": start})
    alice.connect("site", "alice", servers.PASSWORD)
    (job,) = eventually(lambda: alice.jobs(from_shell=True))
    assert (job["name"], job["state"]) == ("live", "running")

    site.queue(finished(54, start, 9))

    assert alice.finish(job)["state"] == "completed"
    eventually(lambda: "keeps no accounting" in alice.pages.get("/jobs").text)
    assert "No accounting here" in alice.pages.get(f"/jobs/{job['id']}").text
    assert "not answering" not in alice.pages.get("/").text


def test_a_stale_range_gives_way_to_rows_and_tasks_without_one_were_cancelled(alice, with_history):
    start = ago(86400)
    rows = [finished(f"25_{task}", start, 60) for task in (1, 5, 6)]
    waiting = finished("25_[5-9%2]", start, 60, "CANCELLED by 1001", NodeList="None assigned")

    (job,) = with_history(*rows, waiting)

    assert alice.finish(job)["tasks"] == {"completed": 3, "cancelled": 3}


def test_a_requeued_job_is_one_job_with_each_attempt(alice, with_history):
    start, gpu = ago(86400), {"AllocTRES": "cpu=1,gres/gpu=1"}
    first, second = (
        finished(80, start, 7200, "REQUEUED", **gpu),
        finished(80, start + 7300, 3600, **gpu),
    )

    (job,) = with_history(first, second)

    runs = alice.runs(job)
    assert (job["state"], [run["scheduler_state"] for run in runs]) == (
        "completed",
        ["REQUEUED", "COMPLETED"],
    )
    page = alice.pages.get(f"/jobs/{job['id']}").text
    assert all(words in page for words in ("Attempts", "Requeued", ">2h<", ">1h<"))


def test_an_id_that_has_wrapped_gives_two_jobs(with_history):
    jobs = with_history(
        finished(9, ago(200 * 86400), 60, "FAILED"), finished(9, ago(86400), 60), jobs=2
    )

    assert [job["state"] for job in jobs] == ["completed", "failed"]


def test_a_job_cancelled_before_its_start_has_no_use_and_expects_no_log(alice, with_history):
    never = {"Start": "None", "NodeList": "None assigned"}
    (job,) = with_history(finished(12, ago(86400), 5, "CANCELLED by 5001") | never)

    assert (alice.job(job)["started_at"], alice.runs(job)[0]["efficiency"]["time"]) == (None, None)
    assert alice.api.get(f"/jobs/{job['id']}/log").status_code == 200


def test_history_comes_in_stretches_that_the_site_allows_and_tells_nobody(
    alice, site, with_history
):
    site.accounting(finished(3, ago(300 * 86400), 60, "FAILED"))
    prints = (site.home / "sacct").read_text().split("\n", 2)[2]
    window = """for word; do case $word in
        --starttime=now-*) since=${word#*now-};; --endtime=now-*) until=${word#*now-};; esac; done
    [ $((since - until)) -lt 8640000 ] || { echo Too wide of a date range in query >&2; exit 1; }
    [ "${since:-99999999}" -gt 25920000 ] || exit 0"""
    site.command("sacct", f"{window}\n{prints}")

    assert with_history()[0]["state"] == "failed"
    assert alice.api.get("/notifications").json()["items"] == []


def test_a_job_that_is_requeued_after_its_end_comes_back(on_site, site):
    site.queue(finished(30, (start := ago(0)), 1, "FAILED"))
    (job,) = eventually(lambda: on_site.jobs(from_shell=True))
    on_site.finish(job)

    site.queue({"JobID": 30, "State": "PENDING", "Reason": "BeginTime", "Submit": start + 60})

    assert on_site.wait_for(job, "pending")["ended_at"] is None
    assert len(on_site.jobs(from_shell=True)) == 1


def test_a_waiting_job_says_why_and_when_and_a_hopeless_one_needs_attention(on_site, site):
    waiting = {"State": "PENDING", "Submit": ago(5), "NodeList": ""}
    site.queue(
        waiting | {"JobID": 1, "Reason": "QOSMaxGRESPerUser", "Start": ago(-7300)},
        waiting | {"JobID": 2, "Reason": "DependencyNeverSatisfied", "JobName": "orphan"},
    )
    jobs = {job["scheduler_id"]: job for job in eventually(lambda: on_site.jobs(from_shell=True))}

    page = on_site.pages.get(f"/jobs/{jobs['1']['id']}").text
    assert "You have reached the limit on GPUs" in page
    assert "2 hours from now" in page
    assert f'id="attention-{jobs["2"]["id"]}"' in (home := on_site.pages.get("/").text)
    assert f'id="attention-{jobs["1"]["id"]}"' not in home


def test_an_idle_gpu_is_flagged_and_told_once(on_site, site):
    start = ago(0)
    (folder := site.home / ".batchdeck" / "gpu").mkdir(parents=True)
    samples = (
        f"{start + t}, {card}, {90 * card}, 900, 24000\n"
        for t in range(0, 2000, 10)
        for card in (0, 1)
    )
    (folder / "40.csv").write_text("".join(samples))
    site.queue({"JobID": 40, "Submit": start, "Start": start, "AllocTRES": "cpu=1,gres/gpu=2"})

    (job,) = eventually(lambda: [job for job in on_site.jobs(from_shell=True) if job["idle_gpus"]])

    assert (job["idle_gpus"], on_site.runs(job)[0]["efficiency"]["gpu"]) == (1, 0.45)
    assert "long been idle" in on_site.pages.get("/").text
    asked = len(site.calls("squeue"))
    eventually(lambda: len(site.calls("squeue")) > asked + 2)
    told = on_site.api.get("/notifications").json()["items"]
    assert [item["event"] for item in told].count("idle_gpu") == 1


def test_200_waiting_jobs_and_20_busy_tabs_cost_one_command_an_interval(alice, site, monkeypatch):
    monkeypatch.setattr("app.jobs.tracking.pace.QUIET_INTERVAL", interval := 0.5)
    waiting = {"State": "PENDING", "Reason": "Priority", "Submit": ago(600), "BatchFlag": 1}
    site.queue(*(waiting | {"JobID": 100 + number} for number in range(200)))
    alice.connect("site", "alice", servers.PASSWORD)
    eventually(lambda: any("--jobs" in call for call in site.calls("sacct")))

    def commands():
        return len((site.home / "calls").read_text().splitlines())

    before, began = commands(), time.monotonic()
    for _ in range(20):
        for path in ("/", "/jobs", "/api/v1/jobs"):
            alice.pages.get(path, headers=alice.api.headers).raise_for_status()
        time.sleep(0.1)

    assert 0 < commands() - before <= (time.monotonic() - began) / interval + 1


def test_a_failure_from_before_connecting_is_diagnosed_but_not_announced(alice, with_history):
    with_history(finished(3, ago(3600), 60, "TIMEOUT"))

    eventually(lambda: "It reached its time limit." in alice.pages.get("/").text)
    assert alice.api.get("/notifications").json()["items"] == []


def test_a_job_that_only_accounting_calls_running_stays_unknown_and_is_told(
    alice, site, with_history
):
    (job,) = with_history({"JobID": 5, "Submit": ago(9000), "Start": ago(9000)})
    alice.wait_for(job, "unknown")

    asked = len(site.calls("sacct"))
    states = set()
    eventually(lambda: states.add(alice.job(job)["state"]) or len(site.calls("sacct")) > asked + 3)

    assert states == {"unknown"}
    assert "not known what became" in alice.told_of(job)[0]["title"]


def test_a_last_line_that_shows_late_is_still_diagnosed(on_site, site, monkeypatch):
    (log := site.home / "late.out").write_text("epoch 1\n")
    look_again = examiner.Examiner._look_again

    def once_the_line_shows(*arguments):
        log.write_text("epoch 1\nCUDA out of memory\n")
        look_again(*arguments)

    monkeypatch.setattr(examiner.Examiner, "_look_again", once_the_line_shows)
    monkeypatch.setattr(examiner, "SECOND_LOOK_AFTER", 0.5)
    site.queue(finished(8, ago(0), 1, "FAILED", BatchFlag=1, STDOUT=log))
    (job,) = eventually(lambda: on_site.jobs(from_shell=True))

    assert eventually(lambda: on_site.job(job)["diagnosis"])["cause"] == "gpu_memory"


@pytest.mark.parametrize(("directive", "listed"), [("", "7"), ("#SBATCH -a 1", "7_1")])
def test_the_start_of_a_script_without_marks_is_seen_soon(
    alice, site, monkeypatch, directive, listed
):
    monkeypatch.setattr("app.jobs.tracking.pace.QUIET_INTERVAL", 600)
    alice.connect("site", "alice", servers.PASSWORD)
    alice.api.post("/usage/refresh")
    row = {"JobID": listed, "Submit": ago(0)}
    job = alice.submit(script=f"#!/bin/bash\n{directive}\ntrue\n")
    site.queue(row | {"State": "PENDING", "Reason": "Priority", "NodeList": ""})
    eventually(lambda: alice.job(job)["reason"] == "Priority")

    site.queue(row | {"Start": ago(0)})

    alice.wait_for(job, "running", timeout=20)


def test_the_overview_counts_a_long_queue_and_finds_the_job_that_is_stuck_in_it(on_site, site):
    reasons = ["DependencyNeverSatisfied", "None", *["Priority"] * 20]
    site.queue(
        *(
            {"JobID": n, "JobName": f"job-{n}", "State": "PENDING", "Reason": why, "Submit": ago(9)}
            for n, why in enumerate(reasons, 1)
        )
    )
    eventually(lambda: on_site.pages.get("/") and len(on_site.jobs(from_shell=True)) == 22)

    attention, _, rest = on_site.pages.get("/").text.partition('id="running"')

    assert re.findall(r">(job-\d+)<", attention) == ["job-1"]
    assert "Waiting <small>22</small>" in rest
    assert rest.count('id="waiting-') == 8
