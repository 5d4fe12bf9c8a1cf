"""Asking bjobs. Its table has blank cells and continuation lines, so only JSON will do."""

import contextlib
import json
import re
from collections import defaultdict
from collections.abc import Sequence

from app.remote.commands import Command
from app.remote.errors import RemoteError
from app.schedulers.lsf import commands
from app.schedulers.lsf.records import Record

# Only fields that 10.1 has had from the start: bjobs refuses one that it does not know.
_FIELDS = (
    "jobid jobindex job_name job_description stat exit_code exit_reason pend_reason queue "
    "proj_name user_group submit_time start_time finish_time runtimelimit exec_host slots "
    "effective_resreq cpu_used max_mem sub_cwd output_file error_file"
)


def command(selection: Sequence[str]) -> Command:
    return commands.call("bjobs", "-json", "-hms", "-o", _FIELDS, *selection)


def read(text: str) -> list[Record]:
    """During an outage, lines that ask for patience come before the answer."""
    if start := re.search(r"(?m)^\{", text):
        with contextlib.suppress(ValueError, KeyError):
            # Not strict, since a job's name may bring control characters in unescaped.
            answer, _ = json.JSONDecoder(strict=False).raw_decode(text, start.start())
            return [defaultdict(str, found) for found in answer["RECORDS"] if "ERROR" not in found]
    elif re.search(commands.NOTHING_THERE, text, re.MULTILINE):
        return []
    raise RemoteError(f"The answer of bjobs could not be read: {text.strip()[:200] or 'nothing'}")
