"""Parts of a log, with sizes so small that every kind of edge falls within a few bytes."""

import asyncio
import re
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.logs import reading
from app.remote import scanner
from app.remote.client import Chunk

logs = st.lists(
    st.sampled_from(["a", "bcdefghijklm", "█", "\n", "\n\n\n", "\r\n", "\r1%", "\r20%"])
)


@dataclass
class LocalFile:
    path: Path
    first = 0

    async def read(self, offset, length):
        data = self.path.read_bytes()
        start = max(len(data) + offset, 0) if offset < 0 else offset
        return Chunk(start, data[start : start + length], len(data))

    async def scan(self, action, **request):
        return scanner.perform(action, path=str(self.path), **request)


@pytest.fixture
def parts_of(tmp_path, monkeypatch):
    for name, size in {"TAIL": 8, "PART": 16, "MOST_LINES": 4}.items():
        monkeypatch.setattr(reading, name, size)

    def parts_of(data):
        (path := tmp_path / "log").write_bytes(data)
        return lambda *where: asyncio.run(reading.part(LocalFile(path), *where))

    return parts_of


def shown(data):
    return re.sub(rb"[^\n]*\r(?=[^\r\n])", b"", data)


@given(logs)
def test_scrolling_through_a_log_either_way_shows_all_of_it_once(parts_of, words):
    data = "".join(words).encode()
    part = parts_of(data)

    up, down = [part("last")], [part("first")]
    while up[-1].offset:
        up.append(part("before", up[-1].offset))
        assert up[-1].offset < up[-2].offset
    while down[-1].end < len(data):
        down.append(part("after", down[-1].end))
        assert down[-1].end > down[-2].end

    # Each is drawn on its own, so none may start inside a character.
    assert shown("".join(chunk.data.decode() for chunk in up[::-1]).encode()) == shown(data)
    assert shown(b"".join(chunk.data for chunk in down)) == shown(data)
    assert all(chunk.data.count(b"\n") <= 4 for chunk in up + down)


@given(logs.filter(bool), st.integers(0, 300))
def test_the_part_around_an_offset_holds_it_or_else_the_end(parts_of, words, offset):
    data = "".join(words).encode()

    chunk = parts_of(data)("around", offset)

    assert chunk.offset <= min(offset, len(data) - 1) < chunk.end


def test_a_long_progress_bar_is_crossed_in_a_few_parts(parts_of):
    part = parts_of(b"start\n" + b"\r50%" * 100_000 + b"\r100%\nend\n")

    bar = part("before", part("last").offset)
    assert bar.data.endswith(b"\r100%\n")
    assert part("before", bar.offset).data == b"start\n"
    assert part("after", part("first").end).data.endswith(b"\r100%\n")
