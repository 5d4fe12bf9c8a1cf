"""What an account reports is bounded, and its member is told where that shows."""

import asyncio
import secrets
import threading
from datetime import datetime

import pytest
from sqlmodel import func, select

from app.jobs import intake
from app.jobs.intake import Cost, Intake
from app.jobs.models import Run
from app.jobs.tracking import adopting, looking_up, room
from app.schedulers import bounds
from app.spec.quantities import DAY
from tests.support import servers
from tests.support.scripted import ago, finished, row
from tests.support.usage import usage
from tests.support.waiting import eventually


def after_more_rounds(member, site):
    rounds = len(site.calls("squeue"))
    eventually(lambda: member.pages.get("/jobs") and len(site.calls("squeue")) > rounds + 2)


def shell_jobs(member):
    member.pages.get("/jobs")
    return {job["scheduler_id"]: job for job in member.jobs(from_shell=True)}


def test_tasks_cancelled_while_they_waited_take_no_rows(portal, on_site, site):
    start = ago(0)
    running = {"JobID": "4_1", "Submit": start, "Start": start}
    site.queue(running, finished("4_[2-99999]", start, 0, "CANCELLED", NodeList=""))

    job = eventually(lambda: shell_jobs(on_site).get("4"))

    eventually(lambda: on_site.job(job)["tasks"] == {"running": 1, "cancelled": 99_998})
    site.queue(running)
    after_more_rounds(on_site, site)
    tasks = on_site.api.get(f"/jobs/{job['id']}/tasks", params={"state": "cancelled"}).json()
    assert (tasks["items"][0]["task"], tasks["items"][0]["state"]) == (2, "cancelled")
    page = on_site.pages.get(f"/jobs/{job['id']}", params={"task": 5}).text
    assert "Cancelled" in page.partition('id="chosen-task"')[2].partition("</h2>")[0]
    on_site.api.post(f"/jobs/{job['id']}/cancel", params={"task": 5}).raise_for_status()
    assert site.calls("scancel") == []
    with portal.db.reading() as session:
        assert session.exec(select(func.count()).select_from(Run)).one() == 1

    site.queue(running, running | {"JobID": "4_5"})
    eventually(lambda: on_site.job(job)["tasks"] == {"running": 2, "cancelled": 99_997})
    on_site.api.post(f"/jobs/{job['id']}/cancel", params={"task": 5}).raise_for_status()
    assert "4_" in site.calls("scancel")[0]


def test_old_cancelled_arrays_wait_for_room_and_keep_their_ends(portal, alice, site, monkeypatch):
    monkeypatch.setattr(room, "MOST_TASKS", 15)
    portal.settings.history_days = 365
    start = ago(30 * DAY)
    site.accounting(
        *(finished(f"{n}_[1-10]", start, 60, "CANCELLED by 1", NodeList="") for n in (1, 2, 3))
    )
    alice.connect("site", "alice", servers.PASSWORD)

    eventually(lambda: [j["tasks"] for j in shell_jobs(alice).values()] == [{"cancelled": 10}] * 3)

    ends = {datetime.fromisoformat(job["ended_at"]) for job in shell_jobs(alice).values()}
    assert [end.timestamp() for end in ends] == [start + 60]
    assert alice.api.get("/notifications").json()["items"] == []


@pytest.mark.parametrize(("limit", "value"), [("MOST_JOBS", 2), ("MOST_TASKS", 22)])
def test_jobs_beyond_the_room_appear_once_they_end(on_site, site, monkeypatch, limit, value):
    monkeypatch.setattr(room, limit, value)
    monkeypatch.setattr(adopting, "MOST_AT_ONCE", 1)
    start = ago(0)
    arrays = [{"JobID": f"{n}_[1-10]", "State": "PENDING", "Submit": start} for n in (1, 2, 3)]

    site.queue(*arrays)
    eventually(lambda: shell_jobs(on_site).keys() == {"1", "2"})
    after_more_rounds(on_site, site)
    assert shell_jobs(on_site).keys() == {"1", "2"}
    assert "until there is room" in on_site.pages.get("/").text

    site.queue(*arrays[:2], finished("3_1", start, 1))
    eventually(lambda: shell_jobs(on_site).keys() == {"1", "2", "3"})
    site.accounting(finished("3_1", start, 1, SubmitLine="sbatch job.sh"))
    site.queue(finished("1_[1-10]", start, 1, "CANCELLED", NodeList=""), arrays[1])
    eventually(lambda: "until there is room" not in on_site.pages.get("/").text)


def test_a_job_that_outgrows_the_room_is_left_and_others_are_followed(on_site, site, monkeypatch):
    monkeypatch.setattr(room, "MOST_TASKS", 5)
    start = ago(100)
    site.queue({"JobID": 1, "Submit": start, "Start": start})
    grown = eventually(lambda: shell_jobs(on_site).get("1"))
    attempts = [finished(1, start + second, 1, "REQUEUED") for second in range(9)]
    site.queue(*attempts[:6])
    eventually(lambda: len(on_site.runs(grown)) == 6)

    job = on_site.submit("true")
    site.queue(*attempts, finished(7, ago(0), 1))

    assert on_site.finish(job)["state"] == "completed"
    assert len(on_site.runs(grown)) == 6
    assert "more tasks and attempts" in on_site.wait_for(grown, "unknown")["reason"]
    assert "until there is room" not in on_site.pages.get("/").text


def test_an_array_too_long_for_accounting_holds_up_no_other_job(on_site, site, monkeypatch):
    monkeypatch.setattr(looking_up, "TASKS_PER_QUERY", 3)
    monkeypatch.setattr(bounds, "MOST_REPORTS", 4)
    start = ago(0)
    waiting = {"JobID": "4_[1-5]", "State": "PENDING", "Submit": start}
    site.queue(waiting, {"JobID": 9, "Submit": start, "Start": start})
    eventually(lambda: len(shell_jobs(on_site)) == 2)
    tasks = "".join(row(**finished(f"4_{task}", start, 1)) for task in range(1, 6))
    single = row(**finished(9, start, 1))
    site.command(
        "sacct",
        f'case "$*" in *jobs=4*|*,4*) echo "{tasks}";; esac\n'
        f'case "$*" in *jobs=9*|*,9*) echo "{single}";; esac',
    )

    site.queue()

    eventually(lambda: shell_jobs(on_site)["9"]["state"] == "completed")
    eventually(lambda: shell_jobs(on_site)["4"]["state"] == "unknown")
    assert "not answering" not in on_site.pages.get("/").text


def test_an_account_that_fills_the_disk_is_slowed_and_no_other(
    on_site, site, bob, box, monkeypatch
):
    monkeypatch.setattr(intake, "BYTES_A_DAY", 100_000)
    (log := site.home / "noise.out").write_text(secrets.token_hex(125_000))
    site.queue(finished(1, ago(0), 1, "FAILED", BatchFlag=1, STDOUT=log))
    eventually(lambda: "news of your jobs comes late" in on_site.pages.get("/jobs").text)

    site.queue(finished(2, ago(0), 1))
    bob.connect("box", "bob", servers.PASSWORD)

    assert bob.run("true")["state"] == "completed"
    assert shell_jobs(on_site).keys() == {"1"}
    assert "comes late" not in bob.pages.get("/jobs").text


def test_what_long_runs_add_to_the_usage_totals_is_at_their_cost(on_site, site, monkeypatch):
    monkeypatch.setattr(intake, "BYTES_A_DAY", 100_000)
    start = ago(3000 * DAY)
    site.queue(*(finished(n, start, 2999 * DAY, Account=f"a{n}") for n in (1, 2)))
    eventually(lambda: len(shell_jobs(on_site)) == 2)

    usage(on_site)

    eventually(lambda: "news of your jobs comes late" in on_site.pages.get("/jobs").text)


def test_a_long_write_is_followed_by_rest_and_debts_are_shared():
    accounts = Intake()

    accounts.charge([1], Cost(size=intake.BYTES_A_DAY // 2, seconds=0.4))
    accounts.charge([2], Cost(size=0, seconds=2.5))
    accounts.charge([3, 3, 3, 4], Cost(size=2 * intake.BYTES_A_DAY, seconds=0))

    pauses = [max(accounts.pause(person_id), 0) for person_id in (1, 2, 3, 4, 5)]
    assert pauses == pytest.approx([0, 18, DAY / 2, 0, 0], abs=1)


@pytest.mark.anyio
async def test_reads_go_on_while_many_writes_wait_behind_a_long_one(portal):
    done = threading.Event()
    writes = asyncio.gather(*(portal.db.write(lambda _: done.wait(20)) for _ in range(50)))
    await asyncio.sleep(0)

    await portal.db.read(lambda _: done.set())

    assert all(await writes)


def test_one_id_stands_for_only_so_many_jobs(on_site, site, monkeypatch):
    monkeypatch.setattr(adopting, "MOST_WITH_AN_ID", 3)
    site.queue(*(finished(9, ago(days * DAY), 60) for days in range(1, 6)))

    eventually(lambda: shell_jobs(on_site))
    after_more_rounds(on_site, site)

    assert len(on_site.jobs(from_shell=True)) == 3


def test_only_two_jobs_take_in_the_reports_of_one_id(on_site, site):
    jobs = [on_site.submit("true") for _ in range(3)]

    site.queue({"JobID": 7, "Submit": ago(-60), "Start": ago(0)})
    on_site.wait_for(jobs[0], "running")
    after_more_rounds(on_site, site)

    assert [len(on_site.runs(job)) for job in jobs] == [1, 1, 0]
