"""Searching logs where they lie, so that only the matches cross the link."""

import json
from collections.abc import Sequence
from typing import Any

from app.errors import Invalid
from app.remote.client import Worker
from app.remote.commands import scanner
from app.remote.errors import RemoteError

LONGEST_MATCH = 200

# How far `last_matches` looks back: the more files, the less in each.
LEAST_REACH = 64 * 1024
MOST_REACH = 2**20
TOTAL_REACH = 256 * 2**20


async def last_matches(worker: Worker, paths: Sequence[str], pattern: str) -> list[str | None]:
    """For each file, the last match within a line near its end: the first group, if there is one.

    A file that cannot be read has none. A pattern that is wrong or too slow raises `Invalid`.
    """
    reach = min(max(TOTAL_REACH // max(len(paths), 1), LEAST_REACH), MOST_REACH)
    request = {"paths": list(paths), "pattern": pattern, "reach": reach, "longest": LONGEST_MATCH}
    return list(await _scan(worker, "last_matches", request))


async def _scan(worker: Worker, action: str, request: dict[str, Any]) -> Any:
    result = await worker.run(scanner(action), json.dumps(request))
    if not result.ok:
        raise RemoteError(f"The search on the cluster failed. {result.complaint}")
    reply = json.loads(result.stdout)
    if "bad_pattern" in reply:
        raise Invalid(reply["bad_pattern"], field="pattern")
    return reply["answer"]
