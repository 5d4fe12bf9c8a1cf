"""ShellCheck's opinion of a command or script."""

import asyncio
import json
import re
import subprocess
import sysconfig
from pathlib import Path

from app.spec.findings import Finding, warning

LONGEST = 100_000

_PROGRAM = Path(sysconfig.get_path("scripts"), "shellcheck")
# Files and variables that it cannot see: they are on the cluster, or set by the script around.
_OUT_OF_SIGHT = "SC1090,SC1091,SC2154,SC2034"


async def check(text: str, field: str) -> list[Finding]:
    if len(text) > LONGEST or (field == "script" and not re.match(r"#!.*\b(ba)?sh\b", text)):
        return []
    return await asyncio.to_thread(_run, text, field)


def _run(text: str, field: str) -> list[Finding]:
    # A composed command stops at a failed `cd` by itself.
    dialect = ["--shell=bash", "--exclude=SC2164"] if field == "command" else []
    options = ["--norc", "--format=json1", "--severity=warning", f"--exclude={_OUT_OF_SIGHT}"]
    try:
        done = subprocess.run(
            [_PROGRAM, *options, *dialect, "-"], input=text.encode(), capture_output=True, timeout=5
        )
    except subprocess.TimeoutExpired:
        return []
    return [
        warning(
            f"{comment['message']} (ShellCheck SC{comment['code']})", field, line=comment["line"]
        )
        for comment in json.loads(done.stdout or '{"comments": []}')["comments"][:20]
    ]
