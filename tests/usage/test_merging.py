"""Members' own records, together with what a supervisor's sacct saw."""

import pytest

from app.accounts import people
from app.db import now
from app.schedulers.reports import Report, State
from app.usage import watches
from app.usage.models import Watch
from tests.support.usage import HOUR, by_key, group_path, run, usage

START = now().replace(microsecond=0) - 200 * HOUR


@pytest.fixture
def see(portal, history, prof):
    """Stores what the supervisor saw in es_lab: a user's run with one GPU."""
    with portal.db.writing() as session:
        watch = Watch(
            group_id=people.ensure_group(session, "lab").id,
            cluster_id=history.cluster_id,
            account="es_lab",
            reader_id=prof.person.id,
            history_from=START - 1000 * HOUR,
            history_until=now(),
        )
        session.add(watch)

    def see(user, scheduler_id, start, hours, state=State.COMPLETED):
        end = start + hours * HOUR if hours else None
        times = {"submitted_at": start, "started_at": start, "ended_at": end}
        held = {"account": "es_lab", "gpus": 1, "cpus": 4, "time_limit": 24 * 3600}
        report = Report(
            scheduler_id=scheduler_id, user=user, state=state, scheduler_state="", **times, **held
        )
        with portal.db.writing() as session:
            watches.store(session, watch.id, [report])

    return see


def test_a_watch_fills_in_only_what_members_own_records_lack(history, see, alice, prof):
    history.connect(alice, history_from=START + 10 * HOUR, checked_at=START + 54 * HOUR)
    see("alice", "1", START, 1)  # Before her own history begins.
    see("alice", "2", START + 8 * HOUR, 4)  # Across that beginning.
    history.add(alice, run(START + 8 * HOUR, 4), project="own")
    see("alice", "3", START + 50 * HOUR, 16)  # Her connection broke while it ran.
    history.add(alice, run(START + 50 * HOUR, None), project="own")
    for _ in range(2):
        see("zoe", "4", START, 2, State.FAILED)
        see("zoe", "4", START + 3 * HOUR, 1)

    assert by_key(prof) == {"alice": 21, "zoe on hpc": 3}
    assert by_key(prof, figure="jobs") == {"alice": 3, "zoe on hpc": 1}
    assert by_key(prof, by="project") == {"own": 6, None: 18}
    assert usage(prof)["total"]["failed"] == 0
    (job,) = prof.api.get("/usage/jobs", params={"member": "zoe on hpc"}).json()["items"]
    assert (job["state"], job["runs"]) == ("completed", 2)

    lab = group_path(prof)
    alice.api.patch(lab, json={"left_out": ["hpc/es_lab"]})
    assert by_key(prof) == {"zoe on hpc": 3}

    prof.api.delete(f"{lab}/accounts/{prof.api.get(lab).json()['accounts'][0]['id']}")
    assert by_key(prof) == {}


def test_a_login_that_has_passed_to_another_member_counts_once(history, alice, bob, prof):
    history.connect(bob, unix_user="shared")
    for member in (alice, bob):
        history.add(member, run(START, 5), unix_user="shared")

    assert by_key(prof) == {"bob": 5}


def test_a_job_that_accounting_calls_running_for_ever_stops_at_its_limit(see, prof):
    see("zoe", "1", START, None, State.RUNNING)
    see("yan", "2", now() - 25 * HOUR, None, State.RUNNING)

    assert by_key(prof) == {"zoe on hpc": 24, "yan on hpc": pytest.approx(25, abs=0.1)}
    assert [held["member"] for held in prof.api.get("/usage/now").json()["items"]] == ["yan on hpc"]


def test_disconnecting_keeps_a_members_records_up_to_the_last_answer(history, see, alice, prof):
    history.connect(alice, checked_at=START + 10 * HOUR)
    job = history.add(alice, run(START, None))
    see("alice", "1", START, 12)
    assert by_key(alice) == {"alice": 10}

    assert alice.api.post("/clusters/hpc/disconnect").status_code == 200
    alice.api.patch(f"/jobs/{job.id}", json={"project": "walking"})

    assert by_key(alice) == {"alice": 10}
    assert by_key(prof, by="project") == {"walking": 10, None: 2}
    assert usage(prof)["gaps"][0]["problem"] == "disconnected from hpc"
