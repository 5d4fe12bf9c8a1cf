import pytest

from app.clusters.registry import Address
from app.errors import Invalid
from app.remote.ssh import fingerprint
from tests.support.servers import PASSWORD, SshServer
from tests.support.waiting import eventually

LOGIN = {"username": "alice", "password": PASSWORD}


def add(admin, server, **more):
    form = {"name": "gpu", "profile": "workstation", "host": server.host, "port": server.port}
    return admin.pages.post("/clusters/new", data=form | more)


def trust(admin, name, server):
    form = {"fingerprint": fingerprint(server.host_key)}
    return admin.pages.post(f"/clusters/{name}/trust", data=form)


def test_nobody_connects_before_the_fingerprint_is_confirmed(admin, alice, box):
    add(admin, box)
    assert alice.api.post("/clusters/gpu/connect", json=LOGIN).status_code == 409
    assert trust(alice, "gpu", box).status_code == 403
    assert admin.pages.post("/clusters/gpu/trust", data={"fingerprint": "x"}).status_code == 409
    assert box.passwords_seen == []
    banner = "Confirm the host key of gpu, so that"
    assert banner in admin.pages.get("/jobs").text
    assert banner not in admin.pages.post("/clusters/gpu/trust", data={"fingerprint": "x"}).text

    trust(admin, "gpu", box)

    assert alice.api.post("/clusters/gpu/connect", json=LOGIN).json()["state"] == "connected"


def test_an_address_that_does_not_answer_adds_nothing_and_keeps_the_form(admin, box):
    box.go_down()

    reply = add(admin, box)

    assert "Could not reach 127.0.0.1" in reply.text
    assert f'value="{box.port}"' in reply.text
    assert admin.api.get("/clusters/gpu").status_code == 404


@pytest.mark.parametrize("kind", ["ssh-ed25519", "ecdsa-sha2-nistp256"])
def test_a_changed_key_stops_everything_until_both_have_confirmed(admin, on_box, bob, box, kind):
    box.change_host_key(kind)

    eventually(lambda: "has changed" in on_box.try_submit("true").json()["detail"])
    assert "has changed" in bob.api.post("/clusters/box/connect", json=LOGIN).json()["detail"]
    assert "posing as the cluster" in admin.pages.get("/jobs").text

    trust(admin, "box", box)
    assert on_box.connection()["state"] == "changed"
    assert on_box.try_submit("true").status_code == 409
    assert on_box.api.post("/clusters/box/connect", json=LOGIN).status_code == 409
    assert (box.passwords_seen, box.commands) == ([PASSWORD], 1)

    assert fingerprint(box.host_key) in on_box.pages.get("/clusters/box").text
    on_box.pages.post("/clusters/box/accept-change", data={"revision": 2})
    assert on_box.run("true")["state"] == "completed"


def test_nothing_goes_to_a_new_address_until_the_member_agrees(admin, on_box, tmp_path):
    with SshServer(tmp_path / "elsewhere") as elsewhere:
        admin.pages.post("/clusters/box/address", data={"host": f"127.0.0.1:{elsewhere.port}"})
        trust(admin, "box", elsewhere)

        assert "Confirm it to go on" in on_box.try_submit("true").json()["detail"]
        assert elsewhere.attempts == 1  # The administrator's look at its key.


def test_the_key_behind_a_jump_host_is_confirmed_at_the_first_login(admin, box, tmp_path):
    with SshServer(tmp_path / "jump") as jump:
        add(admin, box, jump=f"{jump.host}:{jump.port}")
        trust(admin, "gpu", jump)
        assert admin.api.post("/clusters/gpu/connect", json=LOGIN).status_code == 409
        assert box.passwords_seen == []

        trust(admin, "gpu", box)

        assert admin.api.post("/clusters/gpu/connect", json=LOGIN).json()["state"] == "connected"


def test_a_cluster_can_be_removed_only_while_unused(admin, on_box):
    assert admin.pages.post("/clusters/box/remove").status_code == 409
    on_box.api.post("/clusters/box/disconnect")
    assert admin.pages.post("/clusters/box/remove").status_code == 303
    assert on_box.api.get("/clusters").json()["items"] == []


@pytest.mark.parametrize(
    ("typed", "host", "port"),
    [
        (" Login.Example.org ", "login.example.org", 22),
        ("ssh login.example.org", "login.example.org", 22),
        ("ssh://login.example.org:2222/", "login.example.org", 2222),
        ("[::1]:2222", "::1", 2222),
    ],
)
def test_addresses_are_read_as_people_type_them(typed, host, port):
    assert Address.parse(typed, "", "") == Address(host, port)


@pytest.mark.parametrize("typed", ["", "alice@example.org", "a b", "-oProxyCommand=x", "a:99999"])
def test_what_is_no_address_is_refused(typed):
    with pytest.raises(Invalid):
        Address.parse(typed, "", "")
