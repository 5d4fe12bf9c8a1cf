"""Listing, previewing, editing and tidying."""

import os

from tests.support.files import Files, editor_form

ODD = [
    b"<img src=x>",
    b"$HOME",
    b" two  spaces ",
    b'q"\r\nX: y',
    b"\xff\xfe",
    b"\\xff",
    "é%41&#".encode(),
]


def test_a_folder_is_sorted_filtered_and_paged(files, bob):
    (runs := files.home / "runs").mkdir()
    (runs / "zoo").mkdir()
    for name, size in {"epoch-10.pt": 1, "epoch-9.pt": 3, "Notes": 2, ".env": 0}.items():
        (runs / name).write_bytes(b"x" * size)

    assert files.names("runs") == ["zoo", ".env", "epoch-9.pt", "epoch-10.pt", "Notes"]
    assert files.names("$HOME/runs", sort="-size", q="*.PT") == ["epoch-9.pt", "epoch-10.pt"]
    assert files.names("runs", q="ote") == ["Notes"]
    following = files.api("GET", "", "runs", limit=3).json()["next"]
    rest = files.member.api.get(files.member.portal.url + following).json()
    assert ([item["size"] for item in rest["items"]], rest["next"]) == ([1, 2], None)
    assert "4 items, and 1 hidden" in files.page("view", "runs").text

    for path, status in {"gone": 404, "runs/Notes": 422, "a\0b": 422, "x" * 256: 422}.items():
        assert files.api("GET", "", path).status_code == status
    bob.cluster = "box"
    assert Files(bob, None).api("GET", "", str(runs)).status_code == 409


def test_any_name_can_be_listed_shown_fetched_renamed_and_deleted(files):
    (folder := files.home / "odd").mkdir()
    for name in ODD:
        (folder / os.fsdecode(name)).write_bytes(b"<script>" + name)
    assert "<img src=x" not in files.page("view", "odd").text

    fetched = []
    for item in files.api("GET", "", "odd").json()["items"]:
        reply = files.api("GET", "content", item["path"])
        fetched.append(reply.content.removeprefix(b"<script>"))
        assert "x" not in reply.headers
        assert "&lt;script&gt;" in files.page("view", item["path"]).text
        assert files.page("rename", item["path"], {"to": item["name"] + "2"}).status_code == 303
        assert (folder / os.fsdecode(fetched[-1] + b"2")).exists()
        assert files.page("delete", "odd", {"only": item["name"] + "2"}).status_code == 303
    assert sorted(fetched) == sorted(ODD)
    assert list(folder.iterdir()) == []


def test_tidying_never_takes_more_than_was_named(files):
    home = files.home
    assert files.api("POST", "folder", "data/raw").status_code == 201
    for name in ("data/raw/a", "b"):
        (home / name).write_text(name)
    (home / "shortcut").symlink_to("data")
    (home / "up").symlink_to("..")

    assert files.api("POST", "move", "b", json={"to": "data/raw/a"}).status_code == 409
    assert files.api("POST", "move", "data", json={"to": "data/raw/in"}).status_code == 422
    assert "That name is taken" in files.page("new", "~", {"name": "b"}, kind="file").text
    assert files.page("new", "data", {"name": "../x"}).status_code == 422
    assert files.api("DELETE", "", "data").status_code == 409
    for area in ("~", "data/..", f"up/{home.name}"):
        assert files.api("DELETE", "", area, recursive=True).status_code == 403
    for form in ({}, {"only": "."}, {"only": ""}):
        assert files.page("delete", "data", form).status_code == 422
    assert files.api("DELETE", "", "shortcut/", recursive=True).status_code == 204
    assert [(home / name).read_text() for name in ("data/raw/a", "b")] == ["data/raw/a", "b"]

    files.page("rename", "data/raw/a", {"to": "~"})
    assert (home / "a").read_text() == "data/raw/a"
    for typed in ("b/inside", "gone/too"):
        picker = files.member.pages.get("/files/box/pick", params={"typed": typed})
        assert f'data-folder="{home}"' in picker.text
    for name in "ab":
        files.page("rename", name, {"to": "data/"})
    assert "2 files (11 bytes)" in files.page("delete", "~", only="data").text
    assert (home / "data/b").exists()
    files.page("delete", "~", {"only": "data"})
    assert not (home / "data").exists()


def test_the_editor_keeps_bytes_and_never_overwrites_a_change_unasked(files):
    (path := files.home / "run.sh").write_bytes(b"\xef\xbb\xbf\r\nlr=1\r\nlast")
    form = editor_form(files.page("edit", "run.sh"))
    form["text"] = form["text"].replace("lr=1", "lr=2")

    # Of the same size and time, as on a file system that counts in seconds.
    before = path.stat()
    path.write_bytes(b"\xef\xbb\xbf\r\nlr=7\r\nlast")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    refused = files.page("edit", "run.sh", form)
    assert (refused.status_code, b"lr=7" in path.read_bytes()) == (409, True)
    assert '<del class="removed">lr=7' in refused.text

    for _ in ("sent", "sent again"):
        assert files.page("edit", "run.sh", editor_form(refused)).status_code == 303
    assert path.read_bytes() == b"\xef\xbb\xbf\r\nlr=2\r\nlast"

    path.write_text("é\n" * 170_000)
    form = editor_form(files.page("edit", "run.sh"))
    assert files.page("edit", "run.sh", form | {"text": form["text"] + "x"}).is_redirect
    assert path.read_text() == "é\n" * 170_000 + "x"
    for content in (b"caf\xe9", b"a\0b", b"10%\r20%\n", b"x" * 600_000 + b"the end"):
        path.write_bytes(content)
        assert files.page("edit", "run.sh").status_code == 422
    assert "the end" not in files.page("view", "run.sh").text
    assert "the end" in files.page("view", "run.sh", end=True).text
