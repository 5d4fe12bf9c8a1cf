"""On a full home, each write says so, damages nothing, and works once there is room."""

import contextlib
import itertools
import os
import subprocess

import pytest

from tests.support.files import editor_form
from tests.support.servers import PASSWORD
from tests.support.waiting import eventually

FULL = "The disk is full"
PAGE = os.sysconf("SC_PAGE_SIZE")
OTHER_KEY = b"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5 laptop\n"


class Disk:
    """Filled with files of a page each, or with empty ones until it has no inode left."""

    def __init__(self, root, ballast):
        self._root, self._ballast = root, ballast

    def fill(self):
        with contextlib.suppress(OSError):
            for number in itertools.count():
                (self._root / f"ballast-{number}").write_bytes(self._ballast)

    def free(self, count=None):
        used = [path for path in self._root.glob("ballast-*") if path.read_bytes() == self._ballast]
        for path in used[:count]:
            path.unlink()


@pytest.fixture(params=[b"x" * PAGE, b""], ids=["space", "inodes"])
def disk(request, tmp_path):
    (root := tmp_path / "box").mkdir()
    options = "nr_blocks=100,nr_inodes=200"
    if subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", root]).returncode:
        pytest.skip("a small disk cannot be mounted (this needs root)")
    yield Disk(root, request.param)
    subprocess.run(["umount", "--lazy", root], check=True)


@pytest.fixture
def box(disk, box):
    """The usual one, with its home on the small disk."""
    return box


def complaint(reply):
    detail = reply.json()["detail"]
    assert FULL in detail
    assert ".." not in detail
    return detail


def test_installing_and_removing_the_key(alice, box, disk):
    box.authorized_keys.parent.mkdir()
    box.authorized_keys.write_bytes(OTHER_KEY)
    login = {"username": "alice", "password": PASSWORD}

    disk.fill()
    assert "authorized_keys" in complaint(alice.api.post("/clusters/box/connect", json=login))
    assert box.authorized_keys.read_bytes() == OTHER_KEY
    disk.free()
    alice.connect("box", **login)
    both = box.authorized_keys.read_bytes()

    disk.fill()
    assert "authorized_keys" in complaint(alice.api.post("/clusters/box/disconnect"))
    assert FULL in alice.pages.post("/clusters/box/disconnect").text
    assert (box.authorized_keys.read_bytes(), alice.connection()["state"]) == (both, "connected")
    disk.free()
    assert alice.api.post("/clusters/box/disconnect").status_code == 200
    assert [path.read_bytes() for path in box.authorized_keys.parent.iterdir()] == [OTHER_KEY]


def test_saving_and_uploading(files, disk):
    (path := files.home / "notes").write_text("old\n")
    form = editor_form(files.page("edit", "notes")) | {"text": "typed"}
    data = os.urandom(20 * PAGE)
    terms = {"upload": "key", "size": len(data)}
    files.put("model.pt", data[:PAGE], **terms)

    disk.fill()
    refused = files.page("edit", "notes", form)
    assert (FULL in refused.text, editor_form(refused)) == (True, form)
    complaint(files.put("notes", data))
    # Without a size, it shows only on the way, as a spent quota does.
    assert str(files.home) in complaint(files.put("notes", iter([data])))
    complaint(files.put("other.pt", data, **terms))
    assert (path.read_text(), len(files.drafts())) == ("old\n", 1)
    assert files.api("GET", "content", "notes").text == "old\n"

    disk.free()
    assert files.page("edit", "notes", form).is_redirect
    assert files.put("model.pt", data[PAGE:], offset=PAGE, **terms).json()["complete"]
    assert (path.read_text(), (files.home / "model.pt").read_bytes()) == ("typed", data)


def test_submitting_with_a_secret_wherever_the_room_runs_out(on_box, box, disk):
    def submit(value):
        on_box.api.put("/secrets/TOKEN", json={"value": value}).raise_for_status()
        return on_box.try_submit('test "$TOKEN" = ' + value, secrets=["TOKEN"])

    first = on_box.finish(submit("first-value").json())
    secret = box.home / ".batchdeck/secrets/TOKEN"

    for room in itertools.count():
        disk.fill()
        disk.free(room)
        if (reply := submit("second-value")).is_success:
            break
        complaint(reply)
        assert secret.read_text() in ("first-value", "second-value")
    disk.free()

    assert room > 0
    assert on_box.finish(reply.json())["state"] == first["state"] == "completed"
    assert len(on_box.jobs()) == len(list(box.home.glob(".batchdeck/runs/*/record"))) == 2


def test_a_job_that_ends_on_a_full_disk_keeps_its_outcome(on_box, box, disk, tmp_path):
    job = on_box.submit(f"until test -e {tmp_path}/go; do sleep 0.05; done; exit 3")
    eventually(lambda: list(box.home.glob(".batchdeck/marks/*")))
    disk.fill()
    (tmp_path / "go").touch()
    record = box.home / ".batchdeck/runs/1/record"
    eventually(lambda: '"exit_code": 3' in record.read_text())
    assert on_box.finish(job)["exit_code"] == 3


def test_a_refused_job_leaves_no_copy_of_its_code_to_take_up_room(on_box, box, disk):
    (code := box.home / "code").mkdir()
    for number in range(10):
        (code / f"{number}.py").write_text("pass\n")
    (box.home / ".batchdeck/code").mkdir(parents=True)

    for room, stage in ((5, "was not copied"), (11, "The job")):
        disk.fill()
        disk.free(room)
        assert stage in complaint(on_box.try_submit("true", workdir="~/code", snapshot=True))
        assert list(box.home.glob(".batchdeck/code/*")) == []
