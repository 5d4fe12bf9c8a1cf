# Batchdeck's helper for looking through logs. Usage: scanner ACTION, with JSON in and out.
#
# Passed to `python3 -c` on the cluster, so it uses only Python 3.6's standard library. It runs
# apart from the worker because a regular expression at work stops every other thread.

import contextlib
import errno
import json
import os
import re
import signal
import stat
import sys
import time
from typing import Any, Dict, Iterator, List, Optional, Pattern, Tuple

Hit = Tuple[int, str, str, str]  # The match's offset, what precedes it, itself, and what follows.

BLOCK = 256 * 1024
LONGEST_BAR = 256 * 2**20
LONGEST_LINE = 4096
PATTERN_SECONDS = 1.0

ESCAPES = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")


class BadPattern(Exception):
    pass


def compiled(pattern: str) -> Pattern[str]:
    try:
        with limited():
            return re.compile(pattern, re.MULTILINE)
    except (re.error, OverflowError, RecursionError) as error:
        raise BadPattern(
            f"This is not a regular expression: {getattr(error, 'msg', error)}."
        ) from None


@contextlib.contextmanager
def limited() -> Iterator[None]:
    """Counts processor time, so that a slow file system is not blamed on the pattern."""

    def give_up(*_: object) -> None:
        raise BadPattern("This pattern takes too long. Avoid repeats within repeats, like (a+)+.")

    signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, PATTERN_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


class Log:
    def __init__(self, path: str) -> None:
        # A FIFO must not block us.
        self.descriptor = os.open(os.path.expanduser(path.encode()), os.O_RDONLY | os.O_NONBLOCK)
        status = os.fstat(self.descriptor)
        self.size = status.st_size
        if not stat.S_ISREG(status.st_mode):
            self.close()
            raise OSError(errno.EINVAL, "Not a regular file")

    def close(self) -> None:
        os.close(self.descriptor)

    def read(self, start: int, end: int) -> bytes:
        return os.pread(self.descriptor, max(min(end, self.size) - start, 0), start)

    def edge_of_block(self, index: int) -> int:
        """Blocks are cut between lines, unless a line is very long."""
        offset = index * BLOCK
        line, newline, _ = self.read(offset, offset + LONGEST_LINE).partition(b"\n")
        if offset == 0 or len(line) == LONGEST_LINE:
            return offset
        return min(offset + len(line + newline), self.size)

    def line_numbers(self, offsets: List[int]) -> Dict[int, int]:
        numbers, line, counted = {}, 1, 0
        for offset in sorted(offsets):
            for start in range(counted, min(offset, self.size), BLOCK):
                line += self.read(start, min(start + BLOCK, offset)).count(b"\n")
            numbers[offset], counted = line, offset
        return numbers


def plain(data: bytes) -> str:
    """Without colours, and with each drawing of a progress bar as a line of its own."""
    if b"\x1b" in data:
        data = ESCAPES.sub(b"", data)
    return data.replace(b"\r", b"\n").decode("utf-8", "surrogateescape")


def as_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def readable(text: str) -> str:
    return as_bytes(text).decode("utf-8", "replace")


# Lines


def line_at(log: Log, offset: int) -> int:
    return log.line_numbers([offset])[offset]


def line_edge(log: Log, offset: int, backward: bool) -> int:
    """Where the line that holds `offset` starts or ends, or else where we stopped looking."""
    if backward:
        limit = max(offset - LONGEST_BAR, 0)
        blocks = [(max(end - BLOCK, limit), end) for end in range(offset, limit, -BLOCK)]
    else:
        limit = min(offset + LONGEST_BAR, log.size)
        blocks = [(start, start + BLOCK) for start in range(offset, limit, BLOCK)]
    for start, end in blocks:
        data = log.read(start, end)
        found = data.rfind(b"\n") if backward else data.find(b"\n")
        if found >= 0:
            return start + found + 1
    return limit


# Searching


def hits_in(data: bytes, offset: int, pattern: Pattern[str], clues: List[str]) -> Iterator[Hit]:
    """The first match in each line, as the line is shown: after its last redrawing."""
    whole = plain(data)
    lower = whole.lower() if clues else ""
    if (clues and not any(clue in lower for clue in clues)) or not pattern.search(whole):
        return
    for line in data.split(b"\n"):
        hidden, redraw, shown = line.rstrip(b"\r").rpartition(b"\r")
        text = plain(shown)
        match = text and pattern.search(text)
        if match:
            before, after = text[: match.start()], text[match.end() :]
            yield (
                offset + len(hidden + redraw + as_bytes(before)),
                readable(before if len(before) <= 60 else "\u2026" + before[-60:]),
                readable(match.group()[:200]),
                readable(after[:200]),
            )
        offset += len(line) + 1


def search(
    log: Log,
    pattern: str,
    clues: List[str],
    offset: Optional[int],
    backward: bool,
    most: int,
    seconds: float,
    numbered_up_to: int,
) -> Dict[str, Any]:
    expression, deadline = compiled(pattern), time.monotonic() + seconds
    origin = (log.size if backward else 0) if offset is None else min(offset, log.size)
    low, high = (0, origin) if backward else (origin, log.size)
    blocks = range(max(low // BLOCK - 1, 0), high // BLOCK + 1)
    hits: List[Hit] = []
    reached = origin
    for index in reversed(blocks) if backward else blocks:
        start, end = log.edge_of_block(index), log.edge_of_block(index + 1)
        data = log.read(start, end)
        if not data.endswith(b"\n"):
            data += log.read(end, end + LONGEST_LINE)  # A match may lie across the cut.
        start, end, data_offset = max(start, low), min(end, high), start
        if start >= end:
            continue
        with limited():
            found = [
                h for h in hits_in(data, data_offset, expression, clues) if start <= h[0] < end
            ]
        hits += reversed(found) if backward else found
        reached = start if backward else end
        if len(hits) > most:
            del hits[most:]
            reached = hits[-1][0] + (0 if backward else 1)
            break
        if time.monotonic() > deadline:
            break
    lines = log.line_numbers([hit[0] for hit in hits if hit[0] <= numbered_up_to])
    return {
        "hits": [(hit[0], lines.get(hit[0]), *hit[1:]) for hit in hits],
        "next": None if reached == (low if backward else high) else reached,
        "size": log.size,
    }


# The last match in each of many logs


def last_match(log: Log, pattern: Pattern[str], reach: int) -> Optional[str]:
    # The answer is nearly always in the last few lines.
    for length in (min(8192, reach), reach):
        start = max(log.size - length, 0)
        lines = plain(log.read(start, log.size)).split("\n")
        with limited():
            for line in reversed(lines[1:] if start else lines):
                if line and pattern.search(line[-LONGEST_LINE:]):
                    *_, match = pattern.finditer(line[-LONGEST_LINE:])
                    return match.group(1 if pattern.groups else 0)
    return None


def last_matches(paths: List[str], pattern: str, reach: int, longest: int) -> List[Optional[str]]:
    expression = compiled(pattern)
    matches: List[Optional[str]] = []
    for path in paths:
        try:
            with contextlib.closing(Log(path)) as log:
                match = last_match(log, expression, reach)
        except (OSError, ValueError):
            match = None
        matches.append(match and readable(match[:longest]))
    return matches


def perform(action: str, **request: Any) -> Any:
    if action == "last_matches":
        return last_matches(**request)
    of_one_log: Dict[str, Any] = {"line_at": line_at, "line_edge": line_edge, "search": search}
    with contextlib.closing(Log(request.pop("path"))) as log:
        return of_one_log[action](log, **request)


if __name__ == "__main__":
    os.nice(10)  # Others work on this login node.
    try:
        reply = {"answer": perform(sys.argv[1], **json.load(sys.stdin))}
    except BadPattern as problem:
        reply = {"bad_pattern": str(problem)}
    except OSError as failure:
        sys.exit(f"{failure.strerror}.")
    print(json.dumps(reply))
