import asyncio
import os
from contextlib import closing

import pytest

from app.errors import Invalid
from app.logs.searching import MOST_REACH, last_matches
from app.remote import launch

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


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
