"""Reading squeue and sacct."""

import logging
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from app.remote.commands import LONGEST_REPORT, Command
from app.schedulers.bounds import bounded, readable
from app.schedulers.reports import MARKER_PREFIX, Report, State, Trail
from app.schedulers.slurm import measurements
from app.schedulers.slurm.units import read_size, read_time
from app.spec.arrays import Array, format_tasks

log = logging.getLogger(__name__)

# Job names may hold `|` and line breaks, so each field ends in a control character instead.
SEPARATOR = "\x1f"

# squeue's name for each field, and sacct's.
_FIELDS = {
    "JobArrayID": "JobID",
    "JobID": "JobIDRaw",
    "State": "State",
    "Reason": "Reason",
    "exit_code": "ExitCode",
    "SubmitTime": "Submit",
    "StartTime": "Start",
    "EndTime": "End",
    "TimeLimit": "Timelimit",
    "Partition": "Partition",
    "Account": "Account",
    "NodeList": "NodeList",
    "tres-alloc": "AllocTRES",
    "Comment": "Comment",
    "Name": "JobName",
    "WorkDir": "WorkDir",
}
_SQUEUE_ONLY = ("BatchFlag", "Command", "STDOUT", "STDERR")
SQUEUE_FIELDS = (*_FIELDS, *_SQUEUE_ONLY)
SACCT_FIELDS = (*_FIELDS.values(), "ReqMem", "TotalCPU", "NTasks", "MaxRSS", "SubmitLine")

_STATES = {
    word: state
    for state, words in {
        State.PENDING: "PENDING REQUEUED REQUEUE_FED",
        State.HELD: "REQUEUE_HOLD RESV_DEL_HOLD SPECIAL_EXIT",
        State.RUNNING: "RUNNING CONFIGURING COMPLETING RESIZING SIGNALING STAGE_OUT",
        State.SUSPENDED: "SUSPENDED STOPPED",
        State.COMPLETED: "COMPLETED",
        State.FAILED: "FAILED NODE_FAIL BOOT_FAIL PREEMPTED",
        State.TIMEOUT: "TIMEOUT DEADLINE",
        State.OUT_OF_MEMORY: "OUT_OF_MEMORY",
        State.CANCELLED: "CANCELLED REVOKED",
    }.items()
    for word in words.split()
}
_NOTHING = {"", "None", "None assigned", "N/A", "n/a", "Unknown", "(null)"}

Row = dict[str, str | None]


def query_command(*argv: str) -> Command:
    """With times as seconds, task ranges whole, and no login variable to reshape the answer."""
    env = {"SLURM_TIME_FORMAT": "%s", "SLURM_BITSTR_LEN": "0"}
    unset = r"(SQUEUE|SACCT|SCANCEL|SCONTROL|SINFO)_.*|SLURM_CLUSTERS"
    return Command(argv, env, unset, limit=LONGEST_REPORT)


def read_squeue(text: str) -> list[Report]:
    return read_sacct(text, (*_FIELDS.values(), *_SQUEUE_ONLY))


def read_sacct(text: str, fields: Sequence[str] = SACCT_FIELDS) -> list[Report]:
    attempts = _attempts(read_rows(text, fields))
    return bounded(readable(attempts, lambda attempt: _report(*attempt)))


def _attempts(rows: Iterable[Row]) -> Iterator[tuple[Row, list[measurements.Step]]]:
    """Steps follow their attempt."""
    attempt, steps = None, list[measurements.Step]()
    for row in rows:
        if "." in (row["JobID"] or "").replace("...", ""):
            steps.append((row.get("NTasks"), row.get("MaxRSS")))
            continue
        if attempt:
            yield attempt, steps
        attempt, steps = row, []
    if attempt:
        yield attempt, steps


def read_rows(text: str, fields: Sequence[str]) -> Iterator[Row]:
    cell = f"([^{SEPARATOR}]*){SEPARATOR}"
    row = re.compile(f"^([^{SEPARATOR}\n]*){SEPARATOR}{cell * (len(fields) - 1)}$", re.MULTILINE)
    for match in row.finditer(text):
        values = (None if value in _NOTHING else value for value in match.groups())
        yield dict(zip(fields, values, strict=True))
    if SEPARATOR in (unread := row.sub("", text)):
        log.warning("Could not read this part of Slurm's answer: %r", unread.strip()[:200])


def _report(row: Row, steps: Sequence[measurements.Step]) -> Report:
    # Each part of a heterogeneous job, such as 7+1, counts as a job of its own.
    job_id = row["JobIDRaw"] if "+" in (row["JobID"] or "") else row["JobID"]
    identity = re.fullmatch(r"([0-9]{1,18})(?:_([0-9]{1,9})|_(\[.*]))?", job_id or "")
    submitted_at = _moment(row["Submit"])
    if not identity or not submitted_at:
        raise ValueError(f"no job id or no submit time in {job_id!r:.40}")

    word = re.split(r"[ +]", row["State"] or "")[0]  # "CANCELLED by 1001"
    state = _STATES.get(word, State.UNKNOWN)
    if state is State.PENDING and re.search(r"JobHeld|held", row["Reason"] or ""):
        state = State.HELD
    # For a waiting job, squeue's times are forecasts. One cancelled then never had a node.
    started_at = _moment(row["Start"]) if row["NodeList"] and word != "PENDING" else None
    marker = re.search(rf"{MARKER_PREFIX}([0-9a-f]+)", f"{row['Comment']} {row.get('SubmitLine')}")
    has_ended = state.final or word == "REQUEUED"
    cpu_seconds = measurements.read_cpu_time(row.get("TotalCPU")) if steps else None
    return Report(
        scheduler_id=identity[1],
        task=int(identity[2]) if identity[2] else None,
        task_range=identity[3] and format_tasks(Array.parse(identity[3]).tasks),
        own_id=row["JobIDRaw"],
        marker=marker[1] if marker else None,
        name=row["JobName"] or "",
        user=row.get("User"),
        state=state,
        scheduler_state=word,
        # Accounting keeps only Slurm's own code for a job that could not be started.
        reason="JobLaunchFailure" if row["ExitCode"] == "0:53" else row["Reason"],
        exit_code=_exit_code(row["ExitCode"], state),
        submitted_at=submitted_at,
        expected_start=_moment(row["Start"]) if state is State.PENDING else None,
        started_at=started_at,
        ended_at=_moment(row["End"]) if has_ended else None,
        time_limit=read_time(row["Timelimit"] or ""),
        partition=row["Partition"],
        account=row["Account"],
        nodes=row["NodeList"],
        **_allocation(row["AllocTRES"] or "", row.get("ReqMem") or ""),
        usage=measurements.of_steps(steps, cpu_seconds) if has_ended and "ReqMem" in row else None,
        trail=_trail(row, is_array=identity[0] != identity[1]),
    )


def _trail(row: Row, *, is_array: bool) -> Trail:
    def pattern(path: str | None) -> str | None:
        # For the default name, squeue makes up one that is wrong for an array.
        if path == f"{row['WorkDir']}/slurm-{row['JobIDRaw']}.out".replace("//", "/"):
            name = "slurm-%A_%a.out" if is_array else "slurm-%j.out"
            return posixpath.join((row["WorkDir"] or "").replace("%", "%%"), name)
        return path

    is_batch = row["BatchFlag"] != "0" if "BatchFlag" in row else None
    stdout = pattern(row.get("STDOUT")) if is_batch else None
    return Trail(
        name=row["JobName"],
        folder=row["WorkDir"],
        line=row.get("SubmitLine"),
        command=row.get("Command"),
        is_batch=is_batch,
        stdout=stdout,
        stderr=stdout and (pattern(row.get("STDERR")) or stdout),
    )


def _moment(text: str | None) -> datetime | None:
    is_moment = text and re.fullmatch(r"[1-9][0-9]{0,9}", text)
    return datetime.fromtimestamp(int(text or 0), UTC) if is_moment else None


def _exit_code(text: str | None, state: State) -> int | None:
    """Only a job that ended by itself has one: Slurm gives 0 for those that it stopped."""
    match = re.fullmatch(r"([0-9]{1,9})(?::([0-9]{1,3}))?", text or "")
    if not match or state not in (State.COMPLETED, State.FAILED):
        return None
    if match[2]:
        code, signal = int(match[1]), int(match[2])
    else:  # Older squeue prints the raw wait status.
        code, signal = int(match[1]) >> 8 & 0xFF, int(match[1]) & 0x7F
    if state is State.FAILED and not code:
        return 128 + signal if 0 < signal < 32 else None  # Higher ones are Slurm's own errors.
    return code


def _allocation(text: str, requested_memory: str) -> dict[str, Any]:
    amounts = dict(re.findall(r"([^,=]+)=([0-9]{1,15}(?:\.[0-9]+)?[KMGTP]?)", text))
    if not amounts:
        return {}
    counts = {name: int(amount) for name, amount in amounts.items() if amount.isdigit()}
    # GPUs are listed both by model and in total, and gres/gpumem is no GPU.
    models = {name[9:]: count for name, count in counts.items() if name.startswith("gres/gpu:")}
    # Before 21.08, a request ends in c or n if it is for each CPU or node.
    each = {"c": counts.get("cpu", 1), "n": counts.get("node", 1)}.get(requested_memory[-1:], 1)
    requested = (read_size(requested_memory.rstrip("cn")) or 0) * each
    return {
        "node_count": counts.get("node"),
        "cpus": counts.get("cpu"),
        "memory": read_size(amounts.get("mem", "")) or requested or None,
        "gpus": counts.get("gres/gpu", sum(models.values())),
        "gpu_model": ",".join(sorted(models)) or None,
    }
