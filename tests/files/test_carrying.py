"""Uploads and downloads: whole or not at all."""

import contextlib
import io
import os
import random
import socket
import tarfile

import httpx
import pytest

from app.remote.filing import carrying
from tests.support.files import Files, install
from tests.support.servers import PASSWORD
from tests.support.waiting import eventually

DATA = random.Random(1).randbytes(9 * 2**20 + 1)  # More than other requests may hold.


def half_sent(files, query):
    """An upload that has announced all of DATA, and whose first megabytes have arrived."""
    member = files.member
    line = socket.create_connection(("127.0.0.1", member.portal.settings.port))
    head = f"PUT /api/v1/clusters/box/files/content?{query} HTTP/1.1\r\nHost: portal\r\n"
    head += f"Authorization: Bearer {member.token}\r\nContent-Length: {len(DATA)}\r\n\r\n"
    line.sendall(head.encode() + DATA[: 3 * 2**20])
    eventually(lambda: any(draft.stat().st_size > 2**20 for draft in files.drafts()))
    return line


def test_a_file_goes_up_and_comes_down_as_inert_bytes(files):
    version = files.put("new/page.html", DATA, parents=True).json()["version"]
    whole = files.api("GET", "content", "~/new/page.html")

    assert whole.content == DATA == (files.home / "new/page.html").read_bytes()
    assert whole.headers["etag"] == f'"{version}"'
    assert whole.headers["content-type"] == "application/octet-stream"
    assert whole.headers["content-disposition"].startswith("attachment;")
    assert "sandbox" in whole.headers["content-security-policy"]

    def get(**headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        reply = files.api("GET", "content", "new/page.html", headers=headers)
        return reply.status_code, reply.content

    assert get(range="bytes=5-9", if_range=f'"{version}"') == (206, DATA[5:10])
    assert get(range="bytes=-3") == (206, DATA[-3:])
    assert get(range="bytes=5-9", if_range='"older"') == (200, DATA)
    assert get(range=f"bytes={len(DATA)}-") == (416, b"")

    (files.home / "new/page.html").chmod(0o750)
    (files.home / "link").symlink_to("new/page.html")
    for refused in ({"If-None-Match": "*"}, {"If-Match": '"older"'}):
        assert files.put("link", b"x", headers=refused).status_code == 412
    assert files.put("link", b"x", headers={"Content-Range": "bytes 0-0/9"}).status_code == 422
    assert files.put("link", b"x", size=2).status_code == 422
    assert files.put("link", b"xyz", size=2).status_code == 422
    assert files.put("new", b"x").status_code == 422
    assert files.put("nowhere/x", b"x").status_code == 404
    assert files.put("link", b"", headers={"If-Match": f'"{version}"'}).status_code == 200
    assert get() == (200, b"")
    assert (files.home / "link").stat().st_mode & 0o777 == 0o750
    assert (files.home / "link").is_symlink()
    assert files.drafts() == []

    os.mkfifo(files.home / "pipe")
    assert files.api("GET", "content", "pipe").status_code == 422


def test_a_broken_upload_leaves_the_old_file_and_can_be_resumed(files, box):
    (target := files.home / "model.pt").write_bytes(b"old")
    half_sent(files, "path=model.pt").close()
    eventually(lambda: not files.drafts())

    terms = {"upload": "key", "size": len(DATA)}
    with half_sent(files, f"path=model.pt&upload=key&size={len(DATA)}"):
        box.drop_connections()
        progress = eventually(
            lambda: files.api("GET", "upload", "model.pt", upload="key").json().get("offset")
        )
    assert target.read_bytes() == b"old"
    assert "The upload of <b>model.pt</b>" in files.page("view", "~").text
    assert files.put("model.pt", b"gap", offset=len(DATA) - 3, **terms).status_code == 409

    part = files.put("model.pt", DATA[progress:-10], offset=progress, **terms).json()
    assert (part["complete"], target.read_bytes()) == (False, b"old")
    assert files.put("model.pt", DATA[-10:], offset=part["offset"], **terms).json()["complete"]
    assert target.read_bytes() == DATA

    files.put("other", b"start", **terms)
    files.api("DELETE", "upload", "other", upload="key")
    assert files.drafts() == []

    # A file that appears while the upload is under way is not replaced either.
    def racing():
        yield DATA
        eventually(files.drafts)
        (files.home / "raced").write_text("theirs")

    assert files.put("raced", racing(), headers={"If-None-Match": "*"}).status_code == 412
    assert (files.home / "raced").read_text() == "theirs"


def test_a_download_that_goes_wrong_fails_and_is_not_merely_short(alice, box):
    install(box.home, "tar", "head -c 1000000 /dev/zero; exit 2")
    alice.connect("box", "alice", PASSWORD)
    with pytest.raises(httpx.RemoteProtocolError):
        Files(alice, box.home).api("GET", "archive", "bin")

    (shrinking := box.home / "shrinking").touch()
    os.truncate(shrinking, 2**30)
    with alice.api.stream("GET", "/clusters/box/files/content?path=shrinking") as reply:
        os.truncate(shrinking, 0)
        with pytest.raises(httpx.RemoteProtocolError):
            reply.read()


def test_a_download_follows_a_growing_log_but_not_a_larger_rewrite(tmp_path):
    (path := tmp_path / "file").write_bytes(b"first")
    with contextlib.closing(carrying.Download()) as download:
        download.open(str(path))
        path.write_bytes(b"first, and more")
        assert download.read(0, 2) == b"fi"
        path.write_bytes(b"another checkpoint")
        with pytest.raises(OSError, match="rewritten"):
            download.read(2, 3)


def test_an_opening_that_was_given_up_leaves_the_draft_alone(tmp_path):
    (draft := tmp_path / "draft").write_bytes(b"of a later request")
    late = carrying.Upload()
    late.close()

    with pytest.raises(OSError, match="taken over"):
        late.open(str(tmp_path / "file"), "draft", 0, None, None, parents=False, keep=True)

    assert draft.read_bytes() == b"of a later request"


def test_a_folder_comes_as_a_tar_with_its_links_and_odd_names(files):
    (run := files.home / "run").mkdir()
    for name in ("--help", "a\\tb", os.fsdecode(b"\xff\n")):
        (run / name).write_bytes(DATA[:200_000])
    (run / "data").symlink_to("/elsewhere")
    (files.home / "latest").symlink_to("run")

    def unpacked(path, **query):
        return tarfile.open(fileobj=io.BytesIO(files.api("GET", "archive", path, **query).content))

    with unpacked("latest") as archive:
        assert archive.getmember("run/data").linkname == "/elsewhere"
        assert archive.extractfile(os.fsdecode(b"run/\xff\n")).read() == DATA[:200_000]
    with unpacked("run", only=["--help", "a\\tb"]) as archive:
        assert archive.getnames() == ["--help", "a\\tb"]
    # With more padding than it expects, a piped tar would leave before curl has finished.
    assert len(files.api("GET", "archive", "run", only="data").content) == tarfile.RECORDSIZE
    assert files.api("GET", "archive", "run", only="../latest").status_code == 422
    assert files.api("GET", "archive", "gone").status_code == 404


def test_on_the_cluster_a_member_has_only_their_own_rights(on_slurm, slurm, folder):
    files = Files(on_slurm, None)
    user = on_slurm.connection()["username"]
    assert files.put(f"{folder}/kept", b"kept").status_code == 200
    slurm.run(user, f"cd {folder} && chmod 444 kept && touch closed && chmod 0 closed")

    assert "read-only" in files.put(f"{folder}/kept", b"lost").json()["detail"]
    assert files.api("GET", "content", f"{folder}/kept").content == b"kept"
    assert files.api("GET", "content", f"{folder}/closed").status_code == 403
    assert f"{folder}/closed" in files.api("GET", "archive", folder).json()["detail"]

    full = files.put(f"{folder}/huge", b"", upload="key", size=2**42)
    assert (full.status_code, "The disk is full" in full.json()["detail"]) == (507, True)
    assert files.names(folder) == ["closed", "kept"]

    slurm.run(user, f"cd {folder} && mkdir -p a/b && touch a/b/c && chmod 400 a/b")
    unknown = files.page("view", f"{folder}/a/b")
    undeletable = files.api("DELETE", "", f"{folder}/a", recursive=True)
    slurm.run(user, f"chmod 700 {folder}/a/b")
    assert "1 item" in unknown.text
    assert undeletable.json()["detail"] == f"{folder}/a/b/c: Permission denied"
