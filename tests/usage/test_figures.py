import csv
import html
import io
import random
import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from sqlmodel import select

from app.db import now
from app.jobs.models import Run
from app.schedulers.reports import State
from app.usage.calendar import Calendar
from app.usage.digest import post_all
from app.usage.ledger.entries import entries_of
from app.usage.periods import Period
from app.usage.spans import stamp
from tests.support.usage import HOUR, MODELS, by_key, run, usage
from tests.support.waiting import eventually

MARCH = "2026-03-01", "2026-03-31"


def march(day, hour=0):
    return datetime(2026, 3, day, hour, tzinfo=ZoneInfo("Europe/Zurich")).astimezone(UTC)


def picked(figures, *names):
    return tuple(figures[name] for name in names)


def test_any_period_equals_a_plain_sum_even_after_runs_have_changed(portal, history, alice):
    chance, origin = random.Random(7), march(1)

    def moment():  # Often a midnight, where mistakes would be.
        seconds = chance.choice([chance.randrange(90 * 86400), chance.randrange(28) * 86400])
        return origin + timedelta(seconds=seconds)

    def length():
        return chance.choice([0, 24, chance.randrange(300)])

    for _ in range(40):
        runs = [
            run(moment(), length(), task=task, gpus=task) for task in range(chance.randint(1, 3))
        ]
        history.add(alice, *runs, project=chance.choice(["a", "b"]))
    usage(alice)
    with portal.db.writing() as session:
        runs = session.exec(select(Run)).all()
        for one in runs[::3]:
            one.ended_at = one.started_at + length() * HOUR

    for _ in range(25):
        start, end = sorted([moment(), moment()])
        end = max(end, start + HOUR)
        inside = [
            r for r in runs if r.started_at < end and (r.ended_at > start or r.started_at >= start)
        ]
        hours = sum(
            r.gpus * (min(r.ended_at, end) - max(r.started_at, start)) / HOUR for r in inside
        )
        by = chance.choice(["project", "day", "week", "month"])
        found = usage(alice, start.isoformat(), end.isoformat(), by=by)

        assert found["total"]["gpu_hours"] == pytest.approx(hours)
        assert found["total"]["jobs"] == len({r.job_id for r in inside})
        assert sum(line["gpu_hours"] for line in found["items"]) == pytest.approx(hours)


def test_days_follow_the_labs_zone_and_a_new_zone_counts_everything_anew(portal, history, alice):
    history.add(alice, run(march(28, 22), 27))  # The clocks go forward on the 29th.

    days = {"2026-03-28": 2, "2026-03-29": 23, "2026-03-30": 2}
    assert by_key(alice, *MARCH, by="day") == days

    portal.stop()
    portal.settings.time_zone = ZoneInfo("UTC")
    portal.start()

    assert by_key(alice, *MARCH, by="day") == {"2026-03-28": 3, "2026-03-29": 24}


def test_a_requeued_job_is_one_job_with_all_of_its_attempts(history, alice):
    first = run(march(2), 2, state=State.FAILED, superseded=True)
    history.add(alice, first, run(march(3), 1, submitted_at=march(2, 23)))
    history.add(alice, run(march(1) - 5 * HOUR, 6, state=State.TIMEOUT))

    found = usage(alice, *MARCH)

    assert picked(found["total"], "jobs", "runs", "failed", "failure_rate") == (2, 2, 1, 0.5)
    assert picked(found["total"], "gpu_hours", "cpu_hours", "ram_gib_hours") == (4, 16, 32)
    assert found["total"]["mean_wait_seconds"] == 1800
    assert picked(found["before"], "jobs", "gpu_hours", "failure_rate") == (1, 5, None)


def test_a_running_job_counts_until_its_cluster_falls_silent(history, alice, bob, prof):
    start = now().replace(microsecond=0) - 30 * HOUR
    history.connect(alice)
    history.add(alice, run(start, None, gpus=2, gpu_use=0.1))

    assert by_key(prof) == {"alice": pytest.approx(60, abs=0.1)}
    held = {"member": "alice", "gpus": {MODELS[0]: 2}, "underused": 2}
    assert prof.api.get("/usage/now").json()["items"] == [held]
    assert len(prof.api.get("/usage/jobs?running=1").json()["items"]) == 1

    history.connect(alice, checked_at=start + 10 * HOUR)

    assert by_key(prof) == {"alice": 20}
    assert prof.api.get("/usage/now").json()["items"] == []
    assert prof.api.get("/usage/jobs?running=1").json()["items"] == []
    assert [(gap["who"], gap["problem"]) for gap in usage(prof)["gaps"]] == [
        ("alice", "hpc last answered"),
        ("bob", "not connected to any cluster"),
    ]


def test_a_lost_job_counts_no_further_than_its_time_limit():
    lost = run(march(2), None, state=State.UNKNOWN, time_limit=4 * 3600)

    for noticed, end in ((march(20), march(2, 4)), (march(2, 1), march(2, 1))):
        ((_, entry),) = entries_of([lost], noticed)
        assert entry["until"] == stamp(end)


def test_a_shortlist_changes_no_list_of_jobs(history, alice, bob, prof, monkeypatch):
    history.connect(alice, checked_at=now() - 2 * HOUR)
    history.fill([alice, bob], count=150, days=20)
    history.add(alice, run(now() - 400 * HOUR, None, gpus=8))
    history.add(bob, *(run(now() - 90 * HOUR, 5, task=task) for task in range(80)))
    queries = [
        f"measure={measure}&limit=3&{narrowing}"
        for measure in ("jobs", "gpu", "spare-ram")
        for narrowing in ("", "member=bob&offset=2", f"to={(now() - 300 * HOUR).date()}")
    ]

    def lists():
        return [prof.api.get(f"/usage/jobs?{query}").json()["items"] for query in queries]

    in_full = lists()
    monkeypatch.setattr("app.usage.ledger.itemising.SHORTLISTS", (6, 12))
    assert all(in_full)
    assert lists() == in_full


def test_waste_is_ranked_and_what_was_not_measured_is_never_zero(history, alice, bob, prof):
    measured = {"cpu_seconds": 36000, "peak_memory": 2048}
    history.add(alice, run(march(2), 10, gpu_use=0.2, **measured), name="idle")
    history.add(alice, run(march(2), 10, gpu_use=0.4), name="less idle")
    history.add(alice, run(march(3), 20, gpu_use=0.9, peak_memory=7168), name="busy")
    history.add(bob, run(march(2), 100))
    history.add(prof, run(march(2), 5, cpus=None, memory=None, gpus=None))

    lines = {line["key"]: line for line in usage(prof, *MARCH)["items"]}

    shares = "gpu_efficiency", "cpu_efficiency", "ram_efficiency"
    assert picked(lines["alice"], *shares) == pytest.approx((0.6, 0.25, 2 / 3))
    assert picked(lines["alice"], "idle_gpu_hours", "spare_ram_gib_hours") == (14, 60)
    assert set(picked(lines["bob"], *shares, "idle_gpu_hours", "spare_ram_gib_hours")) == {None}
    assert picked(lines["prof"], "jobs", "gpu_hours", "cpu_hours") == (1, None, None)

    query = {"from": MARCH[0], "to": MARCH[1], "measure": "idle-gpu", "limit": 1}
    first = prof.api.get("/usage/jobs", params=query).json()
    second = prof.api.get(first["next"].removeprefix("/api/v1")).json()
    ranked = [picked(job, "name", "idle_gpu_hours") for job in first["items"] + second["items"]]
    assert (ranked, second["next"]) == ([("idle", 8), ("less idle", 6)], None)


def test_a_peak_from_early_in_a_run_is_no_proof_of_spare_memory(history, alice):
    early = march(2) + HOUR
    history.add(alice, run(march(2), 10, peak_memory=2048, measured_at=early))
    history.add(alice, run(march(3), 1, peak_memory=2048))

    assert usage(alice, *MARCH)["items"][0]["spare_ram_gib_hours"] == 6


def test_every_link_of_a_report_leads_to_a_page(history, alice, bob, prof):
    history.fill([alice, bob], count=30, days=4)
    history.add(prof, run(now() - 9 * HOUR, cpus=None, memory=None, gpus=None))
    history.add(bob, *(run(now() - HOUR, 0, task=n, state=State.FAILED, gpus=0) for n in (1, 2)))

    for member in (prof, alice):
        links = re.findall(r'href="(/usage[^"#]*)', member.pages.get("/usage?period=7d").text)
        # One of each kind: the values of filters make no difference to the route.
        kinds = {re.sub(r"(?<!measure)(?<!by)=[^&]*", "", link): link for link in links}
        assert len(kinds) > 10
        for link in kinds.values():
            assert member.pages.get(html.unescape(link)).status_code == 200, link


def test_a_project_is_set_in_the_spec_and_can_be_changed_later(local):
    job = local.run("true", project="grasping")
    assert local.api.post("/usage/refresh").json() == {"complete": True}
    assert [line["key"] for line in usage(local, by="project")["items"]] == ["grasping"]

    local.api.patch(f"/jobs/{job['id']}", json={"project": " walking "})
    assert [line["key"] for line in usage(local, by="project")["items"]] == ["walking"]

    refused = local.pages.post(f"/jobs/{job['id']}/project", data={"project": "x" * 65})
    assert (refused.status_code, "at most 64 characters" in refused.text) == (422, True)
    local.pages.post("/jobs/project", data={"job": job["id"], "project": ""})
    assert [line["key"] for line in usage(local, by="project")["items"]] == [None]


def test_exports_hold_no_formula_and_no_zero_for_what_was_not_measured(history, alice, prof):
    history.add(alice, run(march(2), 1.5), name="@SUM(A1)", project="=1+1")

    def rows(path, **query):
        reply = prof.pages.get(path, params={"from": MARCH[0], "to": MARCH[1], **query})
        return list(csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig"))))

    (line,), (job,) = rows("/usage.csv", by="project"), rows("/usage/jobs.csv")
    assert picked(line, "project", "gpu_hours", "gpu_efficiency") == ("'=1+1", "1.5", "")
    assert picked(job, "name", "member", "cpu_hours") == ("'@SUM(A1)", "alice", "6.0")


def test_bad_questions_get_clear_answers(alice):
    for query, words in {
        "from=yesterday": "Write a date as",
        "from=2026-03-02&to=2026-03-01": "must begin before it ends",
        "to=9999-12-31": "Choose a year",
        "from=1970-01-01&by=day": "Choose a shorter period",
        "period=decade": "Choose a period from",
        "by=colour": "member",
    }.items():
        reply = alice.api.get(f"/usage?{query}")
        assert (reply.status_code, words in reply.json()["detail"]) == (422, True), query
    for query in ("from=1970-01-01&to=2200-12-31", "from=2100-01-01&to=2100-01-02"):
        assert alice.pages.get(f"/usage?{query}").status_code == 200


def test_supervisors_get_one_digest_a_week(portal, history, alice, bob, prof, monkeypatch):
    monkeypatch.setattr("app.usage.digest.SENT_AFTER", 0)
    last_week = datetime.fromisoformat(usage(prof, period="last-week")["start"])
    history.connect(alice)
    runs = run(last_week - 50 * HOUR, 20, task=1), run(last_week + HOUR, 30, task=2, gpu_use=0.1)
    history.add(alice, *runs, project="grasping")

    def digests(member):
        return member.api.get("/notifications").json()["items"]

    portal.stop()
    portal.start()
    eventually(lambda: digests(prof))
    with portal.db.writing() as session:  # As after another restart.
        calendar = Calendar(portal.settings.time_zone)
        post_all(session, Period.named(calendar, stamp(now()), "last-week"))

    (digest,) = digests(prof)
    assert "GPU-hours: 30 (+50% on the week before)" in digest["body"]
    assert "Most idle GPU-hours: alice · grasping, 27" in digest["body"]
    assert "missing or stale for: bob" in digest["body"]
    assert digests(alice) == []
