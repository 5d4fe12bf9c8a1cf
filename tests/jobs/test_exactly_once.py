"""A submission leaves one whole job or none, wherever it is interrupted."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from app.clusters import link
from app.jobs import submission
from app.jobs.tracking import pace, reconciling
from tests.support import servers
from tests.support.portal import PortalProcess
from tests.support.servers import Relay
from tests.support.slurm import ALICE
from tests.support.waiting import eventually


@pytest.fixture(autouse=True)
def hurry(monkeypatch):
    monkeypatch.setattr(link, "FIRST_RETRY", 0.02)
    monkeypatch.setattr(link, "LAST_RETRY", 0.1)
    monkeypatch.setattr(pace, "SECONDS_PER_QUERY", 0.01)


def long_script(name):
    """Long enough to be cut in the middle, with the line that counts at its very end."""
    return (
        f"#!/bin/bash\n#SBATCH -J {name} -o /dev/null --mem=10M\n"
        + "# filler\n" * 9000
        + "exit 42\n"
    )


def queued(slurm, name):
    return slurm.run(ALICE, f"squeue --me -h -t all -o %i -n {name}").split()


@pytest.fixture
def relay(slurm, portal, alice):
    with Relay(slurm) as relay:
        portal.add_cluster("hpc", relay)
        alice.connect("hpc", ALICE, slurm.password(ALICE))
        yield relay
        alice.api.post("/clusters/hpc/disconnect")


@pytest.fixture
def wrapped_sbatch(slurm, portal, alice):
    """Connects alice with an sbatch that runs the given shell text instead."""
    folder = f"/cluster/scratch/{ALICE}/{uuid.uuid4()}"

    def wrap(text, connect=lambda: alice.connect_to_real("hpc", slurm, ALICE)):
        install = f"mkdir {folder} && cat > {folder}/sbatch && chmod +x {folder}/sbatch"
        slurm.run(ALICE, install, stdin=f"#!/bin/bash\n{text}\n")
        saved = slurm.run(ALICE, "cat .profile")
        slurm.run(ALICE, "cat >> .profile", stdin=f"PATH={folder}:$PATH\n")
        try:
            return connect()
        finally:
            slurm.run(ALICE, "cat > .profile", stdin=saved)

    portal.add_cluster("hpc", slurm)
    return wrap


def test_a_cut_at_any_point_leaves_one_whole_job(relay, alice, slurm):
    name = f"cut-{uuid.uuid4()}"
    cuts = [("up", n) for n in (1, 100, 20_000, 40_000, 81_000, 82_000)]
    cuts += [("down", n) for n in (1, 40, 100)]
    ids, interrupted = [], 0

    for direction, count in cuts:
        eventually(lambda: alice.connection()["state"] == "connected")
        relay.cut_after(direction, count)
        while (reply := alice.try_submit(script=long_script(name))).status_code == 503:
            pass  # Refused before anything was recorded.
        interrupted += reply.json()["state"] == "submitting"
        job = alice.finish(reply.json())
        assert job["exit_code"] == 42
        ids.append(job["scheduler_id"])

    assert sorted(queued(slurm, name)) == sorted(ids)
    assert len(alice.jobs()) == len(cuts)
    assert interrupted >= 6


def test_a_job_that_never_arrived_is_not_sent_after_a_long_outage(relay, alice, slurm, monkeypatch):
    monkeypatch.setattr(submission, "STILL_WANTED", timedelta(0))
    name = f"late-{uuid.uuid4()}"
    relay.cut_after("up", 20_000)

    job = alice.run(script=long_script(name))

    assert (job["state"], job["scheduler_id"]) == ("failed", None)
    assert "was not submitted" in job["reason"]
    assert queued(slurm, name) == []


@pytest.mark.parametrize(
    "ending",
    [
        "echo 'sbatch: error: Socket timed out on send/recv operation' >&2; exit 1",
        "kill -KILL $PPID",  # The worker that this test's link started dies before its receipt.
    ],
)
def test_a_job_whose_answer_was_lost_is_found_by_its_marker(wrapped_sbatch, slurm, ending):
    alice = wrapped_sbatch(f'/usr/bin/sbatch "$@" >/dev/null; {ending}')
    name = f"lost-{uuid.uuid4()}"

    job = alice.submit(script=long_script(name))

    assert job["state"] == "submitting"
    assert queued(slurm, name) == [alice.finish(job)["scheduler_id"]]


def test_when_nothing_tells_the_portal_says_so_and_waits(wrapped_sbatch, monkeypatch):
    monkeypatch.setattr(reconciling, "DOUBT_AFTER", timedelta(0))
    alice = wrapped_sbatch("echo 'Socket timed out on send/recv operation' >&2; exit 1")

    job = alice.wait_for(alice.submit("true"), "unknown")

    assert "will not submit it again" in job["reason"]


def test_a_portal_killed_during_sbatch_finds_the_receipt(wrapped_sbatch, slurm, tmp_path):
    name = f"killed-{uuid.uuid4()}"
    with PortalProcess(tmp_path / "killed") as portal, ThreadPoolExecutor() as pool:
        portal.add_cluster("hpc", slurm)
        alice = portal.add_person("alice")
        started = f"/cluster/scratch/{ALICE}/{name}"
        wrapped_sbatch(
            f'touch {started}; sleep 1; exec /usr/bin/sbatch "$@"',
            lambda: alice.connect_to_real("hpc", slurm, ALICE),
        )
        pool.submit(alice.try_submit, script=long_script(name), key="once")
        eventually(lambda: "yes" in slurm.run(ALICE, f"! test -e {started} || echo yes"))
        portal.kill()
        portal.start()

        job = alice.finish(alice.submit(script=long_script(name), key="once"))

        assert (job["exit_code"], [job["scheduler_id"]]) == (42, queued(slurm, name))


def test_one_idempotency_key_makes_one_job_even_in_a_race(on_box, box):
    with ThreadPoolExecutor(8) as pool:
        jobs = list(pool.map(lambda _: on_box.submit("echo x >> runs", key="k"), range(8)))

    assert {(job["id"], job["scheduler_id"]) for job in jobs} == {(1, "1")}
    on_box.finish(jobs[0])
    assert (box.home / "runs").read_text() == "x\n"
    assert on_box.try_submit("something else", key="k").status_code == 409


def test_idempotency_keys_are_each_members_own(on_box, bob):
    bob.connect("box", "bob", servers.PASSWORD)

    assert on_box.submit("true", key="k")["id"] != bob.submit("true", key="k")["id"]


def test_sending_the_form_twice_makes_one_job(local):
    form = {"cluster": "this-machine", "nonce": "n", "command": "true"}

    places = [local.pages.post("/compose", data=form).headers["location"] for _ in range(2)]
    changed = local.pages.post("/compose", data=form | {"command": "false"})

    assert [*places, changed.headers["location"]] == ["/jobs/1", "/jobs/1", "/jobs/2"]
