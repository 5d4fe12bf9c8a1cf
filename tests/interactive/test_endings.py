"""However a terminal ends, nothing of it stays on the cluster."""

import pytest

from app.interactive import terminal
from tests.support.slurm import ALICE
from tests.support.terminals import Shell
from tests.support.waiting import eventually, has_ended

LOGIN = "/interactive/clusters/hpc/shell"


def close(member, path):
    member.pages.post("/interactive/terminals/close", data={"terminal": path})


def test_closing_ends_a_shell_that_does_not_read_what_was_pasted(on_slurm, monkeypatch):
    monkeypatch.setattr(terminal, "MOST_UNSENT", 1)
    shell = Shell(on_slurm, LOGIN)
    process = shell.ask("$$")
    shell.type('stty raw -echo; echo de""af; exec sleep 60\r')
    shell.read("deaf")

    for _ in range(64):
        shell.type("x" * 2**16)
    while "left out" not in shell.status["message"]:
        shell.receive()
    assert Shell(on_slurm, LOGIN).until("open") == ""

    close(on_slurm, LOGIN)
    eventually(lambda: has_ended(process))


def test_closing_a_shell_in_a_job_leaves_the_job_and_no_step(on_slurm, slurm):
    job = on_slurm.wait_for(on_slurm.submit("sleep 60"), "running")
    on_slurm.portal.on_exit(lambda: on_slurm.api.post(f"/jobs/{job['id']}/cancel"))
    path = f"/interactive/jobs/{job['id']}/shell"
    process, step = Shell(on_slurm, path).ask("$$ $SLURM_JOB_ID.$SLURM_STEP_ID").split()

    close(on_slurm, path)

    eventually(lambda: has_ended(process))
    eventually(lambda: step not in slurm.run(ALICE, "squeue --me --steps -ho %i").split())
    assert on_slurm.job(job)["state"] == "running"


def test_on_a_workstation_too_a_shell_ends_with_its_job(local):
    job = local.wait_for(local.submit("sleep 60"), "running")
    shell = Shell(local, f"/interactive/jobs/{job['id']}/shell")
    process = shell.ask("$$")

    local.cancel(job)

    assert shell.until("ended") == "This job has ended."
    eventually(lambda: has_ended(process))


@pytest.mark.parametrize("act", ["deactivate", "disconnect"])
def test_a_shell_ends_with_the_right_to_it(on_slurm, admin, act):
    shell = Shell(on_slurm, LOGIN)
    process = shell.ask("$$")

    if act == "deactivate":
        admin.pages.post("/people/alice", data=(member := {"role": "member"}))
        # So that the portal's key is taken off the cluster afterwards.
        on_slurm.portal.on_exit(
            lambda: admin.pages.post("/people/alice", data=member | {"active": True})
        )
    else:
        on_slurm.api.post("/clusters/hpc/disconnect")

    shell.until("ended", "lost")
    eventually(lambda: has_ended(process))
    again = Shell(on_slurm, LOGIN)
    again.until("ended", "open")
    assert again.status["state"] == "ended"
