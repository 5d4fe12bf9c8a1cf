import asyncio
import logging
import stat

import pytest

from app.clusters import link
from app.clusters.connections import seat_at
from app.clusters.dialling import Dialler
from app.clusters.links import Links
from app.remote import launch, ssh
from app.vault import Vault
from tests.support.servers import CODE, PASSWORD, SshServer
from tests.support.waiting import eventually


def try_connect(member, password=PASSWORD, username="alice", cluster="box"):
    member.cluster = cluster
    login = {"username": username, "password": password}
    return member.api.post(f"/clusters/{cluster}/connect", json=login)


def answer(member, text):
    return member.api.post("/clusters/box/answer", json={"answers": [text]})


@pytest.mark.parametrize("by_prompt", [False, True])
def test_a_password_installs_a_key_that_serves_from_then_on(alice, box, portal, by_prompt):
    box.password_by_prompt = by_prompt
    connected = try_connect(alice).json()
    portal.stop()
    portal.start()

    assert connected["state"] == "connected"
    assert box.authorized_keys.read_text() == connected["public_key"] + "\n"
    assert stat.S_IMODE(box.authorized_keys.stat().st_mode) == 0o600
    assert alice.run("true")["state"] == "completed"
    assert box.passwords_seen == [PASSWORD]


def test_neither_password_nor_private_key_is_stored_or_logged(alice, box, portal, caplog):
    caplog.set_level(logging.DEBUG)
    assert try_connect(alice).status_code == 200

    files = [path for path in portal.settings.data_dir.rglob("*") if path.is_file()]
    kept = b"".join(path.read_bytes() for path in files) + caplog.text.encode()
    assert alice.connection()["public_key"].encode() in kept
    assert PASSWORD.encode() not in kept
    assert b"PRIVATE KEY" not in kept
    assert {stat.S_IMODE(path.stat().st_mode) for path in files} == {0o600}


def test_a_member_can_install_the_key_themselves(alice, box):
    key = alice.api.post("/clusters/box/key", json={"username": "alice"}).json()["public_key"]
    assert "did not accept Batchdeck's key" in try_connect(alice, None).json()["detail"]

    box.authorized_keys.parent.mkdir()
    box.authorized_keys.write_text(key)

    assert try_connect(alice, None).json()["state"] == "connected"


@pytest.mark.parametrize("by_prompt", [False, True])
def test_a_wrong_password_is_tried_once(alice, box, by_prompt):
    box.password_by_prompt = by_prompt

    reply = try_connect(alice, "wrong")

    assert "did not accept that user name and password" in reply.json()["detail"]
    assert box.passwords_seen == ["wrong"]
    assert alice.connection()["state"] == "disconnected"


def test_guessing_cluster_passwords_is_throttled(alice, box):
    statuses = [try_connect(alice, "wrong").status_code for _ in range(7)]

    assert statuses == [409] * 5 + [429] * 2
    assert box.attempts == 5


def test_a_cluster_login_belongs_to_one_member(on_box, bob, box):
    assert "Another member" in try_connect(bob, username="Alice").json()["detail"]
    assert len(box.authorized_keys.read_text().splitlines()) == 1


@pytest.mark.parametrize(
    "others", [b"", b"ssh-rsa AAA a\r\n# note \xff\n\nssh-rsa BBB no-line-end"]
)
def test_disconnecting_leaves_every_other_line_as_it_was(alice, box, others):
    box.authorized_keys.parent.mkdir()
    (elsewhere := box.home / "dotfile").write_bytes(others)
    elsewhere.chmod(0o644)
    box.authorized_keys.symlink_to(elsewhere)
    try_connect(alice)
    assert elsewhere.read_bytes() != others

    reply = alice.api.post("/clusters/box/disconnect")

    assert (reply.json()["state"], reply.json()["public_key"]) == ("disconnected", None)
    assert (elsewhere.read_bytes(), stat.S_IMODE(elsewhere.stat().st_mode)) == (others, 0o644)
    eventually(lambda: not box.connections)


def test_the_key_can_be_destroyed_while_the_cluster_is_down(on_box, box):
    box.go_down()

    assert on_box.api.post("/clusters/box/disconnect").status_code == 503
    assert on_box.api.post("/clusters/box/disconnect?leave_key=1").json()["public_key"] is None


@pytest.mark.parametrize("by_prompt", [False, True])
def test_a_second_factor_is_relayed_at_first_and_whenever_asked_again(alice, box, by_prompt):
    box.second_factor, box.password_by_prompt = True, by_prompt
    asked = try_connect(alice).json()
    assert asked["state"] == "prompting"
    assert "Duo Push" in asked["prompt"]["instructions"]
    assert answer(alice, CODE).json()["state"] == "connected"
    job = alice.submit("until [ -e go ]; do sleep 0.05; done")

    box.drop_connections()
    eventually(lambda: alice.connection()["state"] == "needs_login")
    (box.home / "go").touch()
    assert "asks for a second factor" in alice.pages.get("/jobs").text
    assert alice.try_submit("true").status_code == 409
    assert box.attempts == 2

    assert try_connect(alice, None).json()["state"] == "prompting"
    assert answer(alice, CODE).json()["state"] == "connected"
    assert alice.finish(job)["state"] == "completed"


def test_the_page_says_when_an_answer_is_asked_for_again(alice, box):
    box.second_factor = True
    try_connect(alice)

    again = alice.pages.post("/clusters/box/answer", data={"answer": "000000"})

    assert "box asks again" in again.text
    assert alice.pages.post("/clusters/box/answer", data={"answer": CODE}).status_code == 303


def test_a_cluster_that_is_down_asks_for_no_key_and_can_still_be_left(on_box, box):
    box.go_down()
    eventually(lambda: on_box.try_submit("true").status_code == 503)

    assert "Add this line" not in on_box.pages.get("/clusters/box").text
    assert "could not remove its key" in on_box.pages.post("/clusters/box/disconnect").text
    assert on_box.pages.post("/clusters/box/disconnect", data={"leave_key": 1}).status_code == 303


def test_a_login_can_be_started_over_while_it_waits_for_an_answer(alice, box):
    box.second_factor = True
    try_connect(alice)

    assert try_connect(alice).json()["state"] == "prompting"
    assert answer(alice, CODE).json()["state"] == "connected"


def test_a_push_that_nobody_approves_is_not_sent_again(on_box, box, monkeypatch):
    monkeypatch.setattr(ssh, "CONNECT_DEADLINE", 2)
    on_box.submit("sleep 30")
    box.second_factor = "push"

    box.drop_connections()

    eventually(lambda: on_box.connection()["state"] == "needs_login")
    assert box.attempts == 2
    assert "asks for a second factor" in on_box.pages.get("/jobs").text


def test_a_login_that_stalls_once_is_tried_again(on_box, box, monkeypatch):
    monkeypatch.setattr(launch, "START_DEADLINE", 1)
    job = on_box.submit("until [ -e stalled ]; do sleep 0.05; done")
    (box.home / ".bashrc").write_text("mv .bashrc stalled; cat >/dev/null\n")

    box.drop_connections()

    assert on_box.finish(job)["state"] == "completed"
    assert box.attempts >= 3


def test_a_refused_key_is_not_tried_again_without_the_member(on_box, box):
    job = on_box.submit("sleep 30")
    box.authorized_keys.write_text("")
    box.drop_connections()
    eventually(lambda: on_box.connection()["state"] == "needs_login")

    for _ in range(3):
        assert on_box.api.post(f"/jobs/{job['id']}/cancel").status_code == 409
    assert box.attempts == 2


def test_an_outage_is_reported_and_never_ends_a_job(on_box, box):
    job = on_box.submit("echo one; until [ -e go ]; do sleep 0.05; done; echo two")
    on_box.wait_for(job, "running")

    box.go_down()
    eventually(lambda: on_box.connection()["state"] == "unreachable")
    (box.home / "go").touch()
    assert "cannot be reached" in on_box.pages.get("/jobs").text
    assert on_box.try_submit("true").status_code == 503
    assert try_connect(on_box, None).status_code == 503
    assert [job["state"] for job in on_box.jobs()] == ["running"]

    box.come_back()
    assert on_box.finish(job)["state"] == "completed"
    assert on_box.connection()["state"] == "connected"


@pytest.mark.parametrize("second_factor", [False, True])
def test_an_idle_link_closes_unless_it_took_a_second_factor(
    alice, box, portal, monkeypatch, second_factor
):
    monkeypatch.setattr(link, "IDLE_LIMIT", 0)
    box.second_factor = second_factor
    try_connect(alice)
    answer(alice, CODE)

    async def tidy(links):
        links.close_idle()
        return [link.is_open for link in links._links.values()]

    eventually(lambda: alice.pages.get("/jobs").text.count("last answered"))
    eventually(lambda: portal.call(tidy(portal.service(Links))) == [second_factor])


def test_after_losing_its_secret_the_portal_asks_members_to_log_in_again(on_box, box, portal):
    portal.stop()
    (portal.settings.data_dir / "secret").unlink()
    portal.start()

    assert "can no longer read your key" in on_box.try_submit("true").json()["detail"]
    assert try_connect(on_box).json()["state"] == "connected"


def test_a_jump_host_gets_the_key_too_and_loses_it_again(alice, portal, tmp_path):
    with SshServer(tmp_path / "far") as far, SshServer(tmp_path / "jump") as jump:
        portal.add_cluster("far", far, "workstation", jump=jump)
        try_connect(alice, cluster="far")
        jump.drop_connections()
        eventually(lambda: not far.connections)

        assert alice.log(alice.run("pwd")) == f"{far.home}\n"
        alice.api.post("/clusters/far/disconnect")
        assert far.authorized_keys.read_text() == jump.authorized_keys.read_text() == ""
        eventually(lambda: not jump.connections)


def test_thirty_links_reopen_at_once_without_tripping_sshd(on_slurm, portal):
    async def burst(db, vault, person):
        seat = await db.read(seat_at, person, "hpc")
        dialler = Dialler(db, vault)
        lines = await asyncio.gather(*(dialler.dial(seat, None, None) for _ in range(30)))
        for line in lines:
            line.worker.close()
        return len(lines)

    assert asyncio.run(burst(portal.db, Vault(portal.settings), on_slurm.person)) == 30
