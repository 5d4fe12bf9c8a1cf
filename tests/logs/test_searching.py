import asyncio
import os
import re
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.errors import Invalid
from app.logs.searching import MOST_REACH, Search, last_matches
from app.remote import launch, scanner
from tests.support.logs import numbered

pytestmark = pytest.mark.anyio


@pytest.fixture
async def worker(home):
    with closing(await launch.on_this_machine()) as worker:
        yield worker


async def test_each_file_gives_its_last_match(worker, home):
    logs = {
        b"loss=0.9\nloss=0.5 loss=0.25\nbye\n": "0.25",
        b"1/2 loss=3\r2/2 loss=\x1b[1m2\x1b[0m\r": "2",
        b"\xff\x00loss=7\n" + b"chatter\n" * 20_000: "7",
        b"loss=1\n" + b"x" * MOST_REACH: None,
        b"": None,
    }
    for number, data in enumerate(logs):
        (home / f"{number}.log").write_bytes(data)
    os.mkfifo(home / "pipe")
    paths = [f"~/{number}.log" for number in range(len(logs))]

    found = await last_matches(worker, [*paths, "~/pipe", "~/gone", "~"], r"loss=([\d.]+)")

    assert found == [*logs.values(), None, None, None]
    assert await last_matches(worker, paths[:1] * 5000, r"^b\w+$") == ["bye"] * 5000


async def test_a_bad_pattern_is_refused_and_holds_up_nothing(worker, home):
    (home / "log").write_text("a" * 60 + "!\n")
    with pytest.raises(Invalid, match="not a regular expression"):
        await last_matches(worker, ["~/log"], "(")

    endless = asyncio.create_task(last_matches(worker, ["~/log"] * 5000, "(a+)+$"))
    assert (await worker.read("~/log")).size == 62
    with pytest.raises(Invalid, match="takes too long"):
        await endless


def search(member, puppet, **query):
    return member.api.get(f"{puppet.url}/log/search", params=query)


def test_a_search_finds_lines_as_they_are_shown(on_box, puppet):
    puppet.write(numbered(30_000))
    puppet.write(b"\xff val \x1b[1mLo\x1b[0mss 0.5 (a+\n\rloss 9\rloss 2\r\n")
    puppet.write("x" * 600_000 + "loss" + "y" * 1000)

    def found(q, **query):
        items = search(on_box, puppet, q=q, **query).json()["items"]
        return [(hit["line"], hit["before"][-6:], hit["match"], hit["after"][:4]) for hit in items]

    lines = [(30_001, "\ufffd val ", "Loss", " 0.5"), (30_002, "", "loss", " 2")]
    assert found("loss") == [*lines, (30_003, "xxxxxx", "loss", "yyyy")]
    assert found("Loss") == lines[:1]
    assert found(r"^loss(?= \d$)", regex=True) == lines[1:]
    assert [line for line, *_ in found(".*ss 0", regex=True)] == [30_001]
    assert len(found("(a+")) == 1
    assert "not a regular expression" in search(on_box, puppet, q="(a+", regex=True).text
    assert "takes too long" in search(on_box, puppet, q="(x+)+z", regex=True).text


@pytest.mark.parametrize(
    ("line", "is_error"),
    [
        ("Traceback (most recent call last):", True),
        ("[rank3]: torch.OutOfMemoryError: CUDA out of memory.", True),
        ("AssertionError", True),
        ("KeyError: 3", True),
        ("2027-01-04 12:00:01 ERROR could not connect", True),
        ("slurmstepd: error: *** JOB 7 ON eu-g1 CANCELLED AT 12:00 ***", True),
        ("job.sh: line 4: pyhton: command not found", True),
        ("job.sh: line 9: 4021 Killed python train.py", True),
        ("fatal: not a git repository", True),
        ("Test Error: ", False),
        ("MeanSquaredError: 0.031", False),
        ("epoch 3: error: 12%", False),
        ("train error: high, 0 errors, error_rate=0.2", False),
    ],
)
def test_what_counts_as_an_error(line, is_error):
    pattern, clues = Search().pattern_and_clues()

    assert any(scanner.hits_in(line.encode(), 0, re.compile(pattern), clues)) == is_error


@given(
    words=st.lists(st.sampled_from([b"hit", b"miss", b"\xff", b"\n", b"\r", b"\r\n"])),
    backward=st.booleans(),
    seconds=st.sampled_from([0, 60]),
)
def test_a_search_that_stops_and_goes_on_finds_each_line_once(
    tmp_path, monkeypatch, words, backward, seconds
):
    monkeypatch.setattr(scanner, "BLOCK", 7)
    (path := tmp_path / "log").write_bytes(data := b"".join(words))
    request = {"pattern": "hit", "clues": ["hit"], "most": 2, "numbered_up_to": len(data)}

    hits, reply = [], {"next": None}
    with closing(scanner.Log(str(path))) as log:
        while "hits" not in reply or reply["next"] is not None:
            reply = scanner.search(
                log, offset=reply["next"], backward=backward, seconds=seconds, **request
            )
            hits += reply["hits"]

    drawn = [line.rstrip(b"\r").split(b"\r")[-1] for line in data.split(b"\n")]
    lines = [number for number, line in enumerate(drawn, 1) if b"hit" in line]
    assert [hit[1] for hit in hits] == sorted(lines, reverse=backward)
    assert all(data.startswith(b"hit", hit[0]) for hit in hits)
