"""Silence is not an answer. Stand-ins for Slurm's commands give the silences."""

from datetime import timedelta

import pytest

from app.jobs.tracking import pace, reconciling
from tests.support import servers
from tests.support.waiting import eventually


@pytest.fixture
def command(portal, alice, tmp_path, monkeypatch):
    """Sets what a command does on a cluster whose queue is always empty."""
    monkeypatch.setattr(reconciling, "DOUBT_AFTER", timedelta(0))
    monkeypatch.setattr(pace, "QUIET_INTERVAL", 0.1)
    monkeypatch.setattr(pace, "SECONDS_PER_QUERY", 0.01)
    with servers.SshServer(tmp_path / "site") as server:
        (server.home / ".bash_profile").write_text("PATH=$HOME:$PATH\n")

        def command(name, text):
            (draft := server.home / "draft").write_text(f"#!/bin/sh\n{text}\n")
            draft.chmod(0o755)
            draft.rename(server.home / name)

        for name in ("squeue", "sinfo", "sshare", "sacctmgr", "scontrol"):
            command(name, "true")
        command("sbatch", "echo 7")
        portal.add_cluster("site", server)
        alice.connect("site", "alice", servers.PASSWORD)
        yield command


def test_while_accounting_is_down_a_job_keeps_its_state_and_pages_say_why(alice, command):
    command("sacct", "echo 'sacct: error: Problem talking to the database' >&2; exit 1")
    job = alice.submit("true")

    eventually(lambda: "Problem talking to the database" in alice.pages.get("/jobs").text)
    assert alice.job(job)["state"] == "pending"


@pytest.mark.parametrize("sacct", ["true", "echo Slurm accounting storage is disabled >&2; exit 1"])
def test_a_job_of_which_there_is_no_record_is_unknown_and_never_finished(alice, command, sacct):
    command("sacct", sacct)

    assert "no record" in alice.wait_for(alice.submit("true"), "unknown")["reason"]


def test_an_old_job_with_the_same_id_is_not_taken_for_this_one(alice, command):
    row = "7|7|COMPLETED||0:0|1000000000|1000000000|1000000001|||||||old|||||||"
    command("sacct", f"echo '{row}' | tr '|' '\\037'")

    assert alice.wait_for(alice.submit("true"), "unknown")["exit_code"] is None
