"""Reading a log: to its end for a download, or in parts that a page can show on their own."""

import asyncio
import re
from collections import deque
from collections.abc import AsyncIterator
from typing import Literal

from app.errors import Unavailable
from app.logs.files import LogFile, Remnant
from app.remote.client import PIECE, PIECES_IN_FLIGHT, Chunk

Side = Literal["first", "before", "around", "after", "last"]

TAIL = 32 * 1024  # What a page opens with: several screens.
PART = 64 * 1024
MOST_LINES = 1000  # In a part, since a browser pays by the line.

# A carriage return that wipes out the line so far, unlike the one in "\r\n".
_REDRAW = re.compile(rb"\r[^\r\n]")
_REST_OF_CHARACTER = re.compile(rb"[\x80-\xbf]{0,3}")


async def read_on(file: LogFile, first: Chunk) -> AsyncIterator[bytes]:
    """`first` and what follows it, up to the size that the file had then."""
    yield first.data
    offset = first.end
    ahead: deque[asyncio.Task[Chunk]] = deque()
    try:
        while offset < first.size or ahead:
            # One place on the link stays free for whoever is scrolling.
            while offset < first.size and len(ahead) < PIECES_IN_FLIGHT - 1:
                ahead.append(asyncio.create_task(file.read(offset)))
                offset += PIECE
            chunk = await ahead.popleft()
            if chunk.size < first.size:
                return  # It was emptied, and what follows is another log.
            yield chunk.between(chunk.offset, first.size).data
    finally:
        for task in ahead:
            task.cancel()


def last_lines(chunk: Chunk, first: int = 0, most: int | None = None) -> Chunk:
    """`chunk` from the earliest good place to start showing it.

    That is a line's start, or failing that a progress bar's next drawing, or a character's start.
    """
    most = most or MOST_LINES
    before, *lines = chunk.data[:-1].rsplit(b"\n", most)
    if chunk.offset <= first and len(lines) < most:
        return chunk
    if lines:
        return chunk.between(chunk.offset + len(before) + 1, chunk.end)
    if redraw := _REDRAW.search(chunk.data):
        return chunk.between(chunk.offset + redraw.start(), chunk.end)
    rest = _REST_OF_CHARACTER.match(chunk.data)
    return chunk.between(chunk.offset + (rest.end() if rest else 0), chunk.end)


def _first_lines(chunk: Chunk) -> Chunk:
    *lines, rest = chunk.data.split(b"\n", MOST_LINES)
    return chunk if len(lines) < MOST_LINES else chunk.between(chunk.offset, chunk.end - len(rest))


async def part(file: LogFile, side: Side, offset: int = 0) -> Chunk:
    """The log's first or last part, or the one on that side of `offset`."""
    if isinstance(file, Remnant) and side not in ("first", "last") and offset < file.first:
        raise Unavailable(f"That part of the log was not kept. {file.reason}")
    match side:
        case "first":
            return _first_lines(await file.read(0, PART))
        case "before":
            return await _before(file, offset)
        case "around":
            return await _around(file, offset)
        case "after":
            return await _after(file, offset)
        case "last":
            return last_lines(await file.read(-TAIL, TAIL), file.first)


async def _before(file: LogFile, offset: int) -> Chunk:
    """What leads up to `offset`, leaving out what a progress bar there has drawn over."""
    chunk = await _read_up_to(file, offset, PART, extra=2)
    if _REDRAW.match(chunk.between(offset, offset + 2).data):
        offset = await _line_edge(file, offset, backward=True)
        chunk = await _read_up_to(file, offset, PART)
    return last_lines(chunk.between(chunk.offset, offset), file.first)


async def _after(file: LogFile, offset: int) -> Chunk:
    """What follows `offset`. Of a progress bar that fills the part, only the last drawings."""
    chunk = await file.read(offset, PART)
    if chunk.end < chunk.size and b"\n" not in chunk.data and _REDRAW.search(chunk.data):
        end = await _line_edge(file, chunk.end, backward=False)
        ending = last_lines(await _read_up_to(file, end, TAIL))
        if _REDRAW.match(ending.data):
            return ending
    return _first_lines(chunk)


async def _around(file: LogFile, offset: int) -> Chunk:
    chunk = await _read_up_to(file, offset, PART // 4, extra=PART // 2)
    if offset >= chunk.size:
        return await part(file, "last")
    lead = last_lines(chunk.between(chunk.offset, offset), file.first, MOST_LINES // 4)
    return _first_lines(chunk.between(lead.offset, chunk.end))


async def _read_up_to(file: LogFile, end: int, length: int, extra: int = 0) -> Chunk:
    start = max(end - length, file.first)
    return await file.read(start, max(end - start, 0) + extra)


async def _line_edge(file: LogFile, offset: int, *, backward: bool) -> int:
    edge: int = await file.scan("line_edge", offset=offset - file.first, backward=backward)
    return file.first + edge
