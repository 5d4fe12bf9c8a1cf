"""Searching logs where they lie, so that only the matches cross the link."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from fastapi import Query

from app.logs.files import LogFile, scan
from app.remote.client import Worker
from app.web.forms import Offset

LONGEST_MATCH = 200
MOST_HITS = 200
SECONDS = 2.0  # After this a search answers with what it has, and says where to go on.

# How far `last_matches` looks back: the more files, the less in each.
LEAST_REACH = 64 * 1024
MOST_REACH = 2**20
TOTAL_REACH = 256 * 2**20
FILES_AT_ONCE = 800  # So that even the longest matches fit in one answer.

# Numbering a line means reading all that comes before it, on a machine that others share.
NUMBERED_UP_TO = 256 * 2**20


# What an error looks like; "Test Error: 0.12" is not one. Each pattern stands under a clue, a
# word that all its matches hold and that is far quicker to look for.
_ERRORS = {
    "traceback": r"Traceback \(most recent call last\)",
    "error": r"\bERROR\b|(?:\b\w+Error|^Error|(?:^|: )error):(?! *\d+(?:\.\d|%))|\b\w+Error$",
    "exception": r"\b\w*Exception(?::|$| in thread)",
    "fatal": r"\bFATAL\b|\b[Ff]atal(?: error)?:",
    "critical": r"\bCRITICAL\b",
    "command not found": r"command not found",
    "no such file": r"No such file or directory",
    "permission denied": r"Permission denied",
    "quota exceeded": r"Disk quota exceeded",
    "no space left": r"No space left on device",
    "out of memory": r"[Oo]ut [Oo]f [Mm]emory",
    "segmentation fault": r"Segmentation fault",
    "core dumped": r"\(core dumped\)",
    "killed": r"(?:^|\d )Killed\b",
}


@dataclass(frozen=True)
class Hit:
    offset: int
    line: int | None
    before: str
    match: str
    after: str


@dataclass(frozen=True)
class Hits:
    items: list[Hit]
    next: int | None  # The offset to go on from, unless the search reached the log's edge.
    size: int


@dataclass(frozen=True)
class Search:
    """For the lines that hold `q`, or without it for errors. Routes take it as their query."""

    q: Annotated[str, Query(max_length=500)] = ""
    regex: bool = False
    offset: Offset | None = None
    backward: bool = False

    async def run(self, file: LogFile) -> Hits:
        """Hits from `offset` on, or before it, as far as `SECONDS` and `MOST_HITS` allow."""
        pattern, clues = self.pattern_and_clues()
        found = await file.scan(
            "search",
            pattern=pattern,
            clues=clues,
            offset=None if self.offset is None else max(self.offset - file.first, 0),
            backward=self.backward,
            most=MOST_HITS,
            seconds=SECONDS,
            numbered_up_to=-1 if file.first else NUMBERED_UP_TO,
        )
        return Hits(
            [Hit(file.first + offset, *rest) for offset, *rest in found["hits"]],
            None if found["next"] is None else file.first + found["next"],
            file.first + found["size"],
        )

    def pattern_and_clues(self) -> tuple[str, list[str]]:
        if not self.q:
            return "|".join(_ERRORS.values()), list(_ERRORS)
        # Case counts only if a capital letter was typed, as with `less -i`.
        letters = re.sub(r"\\.|\(\?P", "", self.q) if self.regex else self.q
        flags = "(?i)" if letters == letters.lower() else ""
        if not self.regex:
            return flags + re.escape(self.q), [self.q.lower()]
        # A leading ".*" would be tried from every character of a line, to the same end.
        return flags + ("^" if self.q.startswith(".*") else "") + self.q, []


async def line_at(file: LogFile, offset: int) -> int | None:
    """The number of the line that holds `offset`, if it can be told at a fair price."""
    if file.first or offset > NUMBERED_UP_TO:
        return None
    return int(await file.scan("line_at", offset=offset))


async def last_matches(worker: Worker, paths: Sequence[str], pattern: str) -> list[str | None]:
    """For each file, the last match within a line near its end: the first group, if there is one.

    A file that cannot be read has none. A pattern that is wrong or too slow raises `Invalid`.
    """
    reach = min(max(TOTAL_REACH // max(len(paths), 1), LEAST_REACH), MOST_REACH)
    request = {"pattern": pattern, "reach": reach, "longest": LONGEST_MATCH}
    matches: list[str | None] = []
    for start in range(0, len(paths) or 1, FILES_AT_ONCE):  # With none, the pattern is checked.
        some = paths[start : start + FILES_AT_ONCE]
        matches += await scan(worker, "last_matches", paths=some, **request)
    return matches
