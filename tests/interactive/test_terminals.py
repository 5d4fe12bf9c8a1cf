import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest
from websockets.exceptions import InvalidStatus

from app.accounts import credentials
from app.clusters.connections import Seat
from app.clusters.links import Links
from app.clusters.models import Cluster
from app.clusters.profiles import Profiles
from app.interactive import sessions
from app.interactive.scrollback import KEPT, Scrollback
from app.interactive.sessions import Kind
from app.interactive.terminal import MOST_UNDRAWN, Screen
from app.remote.channels import MOST_TERMINALS
from app.settings import Settings
from tests.support.portal import Member
from tests.support.servers import Relay
from tests.support.slurm import ALICE, IMAGES
from tests.support.terminals import Shell, start_session
from tests.support.waiting import eventually, has_ended

SHELLCHECK = Path(sys.executable).with_name("shellcheck")
HERE = "/interactive/clusters/this-machine/shell"


def test_twelve_terminals_work_or_wait_and_leave_room_for_jobs(on_slurm, portal):
    paths = [f"/interactive/clusters/hpc/shell?number={number}" for number in range(2, 14)]
    shells = []
    for path in paths[:MOST_TERMINALS]:
        shells.append(Shell(on_slurm, path))
        assert shells[-1].ask("$((6 * 7))") == "42"
    waiting = [Shell(on_slurm, path) for path in paths[MOST_TERMINALS:]]
    for shell in waiting:
        while "as soon as you close another" not in shell.status.get("message", ""):
            shell.receive()
    shells[0].type("yes\r")  # And its page draws none of it.

    job = on_slurm.run("echo still tracked")
    assert (job["state"], on_slurm.log(job)) == ("completed", "still tracked\n")

    for path in paths[: len(waiting)]:
        on_slurm.pages.post("/interactive/terminals/close", data={"terminal": path})
    assert [shell.ask("$((6 * 7))") for shell in waiting] == ["42"] * 4

    portal.call(close_links(portal))
    shells[-1].until("lost")
    assert Shell(on_slurm, paths[0]).ask("$((6 * 7))") == "42"


def test_a_terminal_says_why_it_cannot_open_and_opens_once_it_can(slurm, portal, alice):
    with Relay(slurm) as relay:
        portal.add_cluster("hpc", relay)
        alice.connect("hpc", ALICE, slurm.password(ALICE))
        relay.go_down()
        alice.run_into_outage()

        shell = Shell(alice, "/interactive/clusters/hpc/shell")
        while "Could not reach" not in shell.status.get("message", ""):
            shell.receive()
        relay.come_back()

        assert shell.ask("$((6 * 7))") == "42"
        alice.api.post("/clusters/hpc/disconnect")


async def close_links(portal):
    portal.service(Links).close()


def test_a_session_in_a_container_ends_quietly_with_its_shell(on_slurm, containers):
    fields = {"container.image": f"{IMAGES}/bash.tar", "env": "SEED=it's 7", "time": "10m"}
    job = start_session(on_slurm, **fields)
    on_slurm.wait_for(job, "running")
    first, second = (
        Shell(on_slurm, f"/interactive/jobs/{job['id']}/shell?number={n}") for n in "12"
    )

    for shell in (first, second):
        shell.read("container:")
        assert shell.ask("$(cat /etc/image-name) $SEED") == "bash it's 7"
    first.type("exit 3\r")

    assert on_slurm.finish(job)["state"] == "completed"
    second.until("ended")
    on_slurm.finish(on_slurm.submit("true"))  # By now the session has been examined too.
    assert not [told for told in on_slurm.told_of(job) if "started" not in told["title"]]
    assert (
        "bash.tar" in on_slurm.pages.get(f"/compose?again={job['id']}", follow_redirects=True).text
    )


def test_a_session_without_tmux_outlives_its_shell(local, tmp_path, home):
    (programs := tmp_path / "bin").mkdir()
    (programs / "tmux").symlink_to("/bin/false")
    (programs / "activate").write_text(f"export PATH={programs}:$PATH CHOSEN=venv\n")
    (home / ".bashrc").write_text("CHOSEN=base\n")
    job = start_session(local, venv=str(tmp_path), workdir=str(tmp_path))
    local.wait_for(job, "running")
    path = f"/interactive/jobs/{job['id']}/shell"

    for _ in range(2):
        shell = Shell(local, path)
        assert shell.ask("$CHOSEN $PWD") == f"venv {tmp_path}"
        shell.type("exit\r")
        shell.until("ended")

    assert "Without tmux" in local.log(job)
    local.cancel(job)
    assert Shell(local, path).until("ended") == "This job has ended."


def test_a_shell_follows_its_owner_between_tabs_and_ends_with_the_sign_in(local, portal, bob):
    first = Shell(local, HERE)
    process = first.ask("$$")
    with portal.db.writing() as session:
        cookie = credentials.start_sign_in(session, local.person, "Tests", "127.0.0.1")
    elsewhere = Member(portal, local.person, local.token, cookie)

    second = Shell(elsewhere, f"{HERE}?columns=91&rows=17")
    assert "another tab" in first.until("moved")
    second.read(f"<<{process}>>")
    for junk in ("{", json.dumps({"size": [0, -1]})):
        second.socket.send(junk)
    local.pages.post("/sign-out")
    assert second.ask("$$ $(stty size)") == f"{process} 17 91"

    assert "administrator" in Shell(bob, HERE).until("ended", "open")
    assert "signed out" in Shell(local, HERE).until("ended", "open")
    with pytest.raises(InvalidStatus, match="403"):
        Shell(elsewhere, HERE, origin="http://127.0.0.1:1")

    elsewhere.pages.post("/sign-out")
    assert "signed out" in second.until("ended")
    eventually(lambda: has_ended(process))


def test_only_a_terminals_page_allows_inline_styles(local):
    def loosened(path):
        return "unsafe" in local.pages.get(path).headers["content-security-policy"]

    assert [loosened(path) for path in (HERE, "/interactive", "/interactive/new")] == [1, 0, 0]


@pytest.mark.parametrize("kind", Kind)
def test_a_sessions_script_passes_shellcheck(tmp_path, kind):
    seat, profiles = (
        Seat(Cluster(name="hpc", profile="euler", host="hpc"), None),
        Profiles(Settings(data_dir=tmp_path)),
    )
    for fields in ({"conda.env": "ml", "gpus.model": "any"}, {"container.image": "~/dev.tar"}):
        script = sessions.draft_of(profiles, seat, kind, fields).script
        checked = subprocess.run([SHELLCHECK, "-"], input=script, capture_output=True, text=True)
        assert checked.stdout == ""


def test_lsf_says_that_it_has_no_shell_in_jobs(on_lsf):
    reply = on_lsf.pages.post("/interactive/new", data={"cluster": "lsf", "name": "mine"})

    assert reply.status_code == 422
    assert "bsub -Is bash" in reply.text
    assert 'value="mine"' in reply.text


def test_scrollback_is_bounded_and_keeps_the_modes_that_it_drops():
    scrollback = Scrollback()
    scrollback.add(b"\x1b[?1049;2004h\x1b[?25l\x1b[?25h")
    for _ in range(3 * KEPT // 1000):
        scrollback.add("é".encode() * 499 + b"\r\n")

    replay = scrollback.replay()
    assert len(replay) < 2 * KEPT
    assert replay.decode().startswith("\x1b[?1049h\x1b[?2004h\x1b[?25h" + "é" * 499)


def test_a_page_cannot_claim_to_have_drawn_what_it_was_never_sent():
    screen = Screen()
    screen.show(bytes(MOST_UNDRAWN))

    screen.drawn(10**12)
    assert not screen.has_room.is_set()
    screen.drawn(len(asyncio.run(screen.take())))
    assert screen.has_room.is_set()
