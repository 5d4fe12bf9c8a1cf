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
from typing import Any, BinaryIO, Callable, Dict, Iterator, List, Optional, Pattern

LONGEST_LINE = 4096
PATTERN_SECONDS = 1.0

ESCAPES = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")


class BadPattern(Exception):
    pass


def compiled(pattern: str) -> Pattern[str]:
    try:
        with limited():
            return re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise BadPattern(f"This is not a regular expression: {error}.") from None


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


def open_log(path: str) -> BinaryIO:
    # A FIFO must not block us.
    descriptor = os.open(os.path.expanduser(path.encode()), os.O_RDONLY | os.O_NONBLOCK)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(errno.EINVAL, "Not a regular file")
    return open(descriptor, "rb", buffering=0)


def plain(data: bytes) -> str:
    """Without colours, and with each drawing of a progress bar as a line of its own."""
    return ESCAPES.sub(b"", data).replace(b"\r", b"\n").decode("utf-8", "replace")


def last_match(path: str, pattern: Pattern[str], reach: int) -> Optional[str]:
    with open_log(path) as file:
        size = file.seek(0, os.SEEK_END)
        # The answer is nearly always in the last few lines.
        for length in (min(8192, reach), reach):
            start = file.seek(max(size - length, 0))
            lines = plain(file.read(size - start)).split("\n")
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
            match = last_match(path, expression, reach)
        except (OSError, ValueError):
            match = None
        matches.append(match and match[:longest])
    return matches


ACTIONS: Dict[str, Callable[..., Any]] = {"last_matches": last_matches}

if __name__ == "__main__":
    os.nice(10)  # Others work on this login node.
    try:
        reply = {"answer": ACTIONS[sys.argv[1]](**json.load(sys.stdin))}
    except BadPattern as problem:
        reply = {"bad_pattern": str(problem)}
    print(json.dumps(reply))
