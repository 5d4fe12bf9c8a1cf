"""Asking bhist about jobs that bjobs has forgotten. It tells each one's story, an event a line."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from app.remote.commands import Command
from app.schedulers.lsf import commands
from app.schedulers.lsf.records import Record
from app.spec.site import Target

_JOB = re.compile(r"Job <([0-9]+)(?:\[([0-9]+)])?>")
# The heading holds the job's whole script, in which anything may stand.
_COMMAND = re.compile(r"(?m), Command <.*?>(?=, (?:Job Description|Share group) |$)")
_EVENT = re.compile(r"(?m)^\w{3} (\w{3} +\d+ [\d:]{8}(?: \d{4})?): +(?:\[(\d+)] )?(.*)")

# Where a job's heading and its submission name each field. Names are free text, and hold `>`.
_DETAILS = {
    "JOB_NAME": r"Job Name <(.*?)>, User <",
    "JOB_DESCRIPTION": r"Job Description <(.*?)>(?:, |$)",
    "PROJ_NAME": r"Project <(.*?)>",
    "USER_GROUP": r"User Group <(.*?)>",
    "QUEUE": r"Queue <(.*?)>",
    "SUB_CWD": r"CWD <(.*?)>[,;]",
    "OUTPUT_FILE": r"Output File (?:\(overwrite\) )?<(.*?)>[,;]",
    "ERROR_FILE": r"Error File (?:\(overwrite\) )?<(.*?)>[,;]",
    "RUNTIMELIMIT": r"RUNLIMIT\s+([0-9.]+ min)",
    "MAX_MEM": r"MAX MEM: ([0-9.]+ \w+)",
}
# What an event may tell.
_NEWS = {
    "EXEC_HOST": r"^dispatched .*?((?:<[^>]*> ?)+)",
    "EFFECTIVE_RESREQ": r"Effective RES_REQ <(.*)>",
    "EXIT_CODE": r"^Exited with exit code ([0-9]+)",
    "EXIT_REASON": r"(TERM_[A-Z_]+)",
    "CPU_USED": r"CPU time used is ([0-9.]+ second)",
}
# How an event begins, the state that it leads to, and the field that takes its time.
_TURNS = (
    ("Submitted.* with hold", "PSUSP", "SUBMIT_TIME"),
    ("Submitted", "PEND", "SUBMIT_TIME"),
    ("Pending", "PEND", None),
    ("Dispatched", "RUN", "START_TIME"),
    ("Running", "RUN", None),
    ("Suspended.*while pending", "PSUSP", None),
    ("Suspended", "USUSP", None),
    ("Unknown", "UNKWN", None),
    ("Done successfully|Completed <done>", "DONE", "FINISH_TIME"),
    ("Exited|Completed <exit>", "EXIT", "FINISH_TIME"),
)


def command(target: Target, selection: Sequence[str]) -> Command:
    # With -n 0 it reads all event logs, and not just the current one.
    asking = commands.call("bhist", "-a", "-l", "-n", "0", "-u", target.user, *selection)
    return replace(asking, timeout=120)


def period(since: datetime, until: datetime | None) -> list[str]:
    """The jobs that ended then. Any that ran on are in a later period, or in the queue."""
    last = (until or datetime.now(UTC)) + timedelta(minutes=1)  # It takes no seconds.
    return ["-C", ",".join(f"{end.astimezone(UTC):%Y/%m/%d/%H:%M}" for end in (since, last))]


def read(text: str) -> Iterator[Record]:
    """Ids are used again, so one may bring several jobs."""
    unwrapped = re.sub(r"\n(?: {26}| {21})", "", text)  # Lines break in mid-word.
    for story in re.split(r"(?m)^(?=Job <[0-9])", unwrapped):
        if not (job := _JOB.match(story)):
            continue
        details = {"JOBID": job[1], **_find(_DETAILS, _COMMAND.sub("", story, count=1))}
        events = _EVENT.findall(story)
        # An array may be told as one story, in which each event names its task.
        for task in {task for _, task, _ in events if task} or {job[2] or ""}:
            record = defaultdict(str, details, JOBINDEX=task)
            for moment, whose, event in events:
                if whose in ("", task):
                    _apply(record, moment, event)
            yield record


def _apply(record: dict[str, str], moment: str, event: str) -> None:
    for beginning, state, time_field in _TURNS:
        if re.match(beginning, event, re.IGNORECASE):
            if state == "PEND":  # After a requeue, the last attempt's end no longer counts.
                record.update(dict.fromkeys(_NEWS, ""))
            record.update(_find(_NEWS, event), STAT=state)
            if time_field:
                record[time_field] = moment
            return


def _find(patterns: dict[str, str], text: str) -> dict[str, str]:
    found = {name: re.search(f"(?im){pattern}", text) for name, pattern in patterns.items()}
    return {name: match[1] for name, match in found.items() if match}
