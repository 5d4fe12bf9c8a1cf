"""From a job's record, in bjobs' names for the fields, to a report."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from app.schedulers.bounds import bounded, readable
from app.schedulers.lsf import habits, reasons
from app.schedulers.lsf.units import read_size
from app.schedulers.reports import MARKER_PREFIX, Report, State, Trail, Usage
from app.spec.arrays import format_tasks
from app.spec.site import Target

Record = Mapping[str, str]  # A field that is missing reads as empty.

_STATES = {
    **dict.fromkeys(("PEND", "PROV", "WAIT"), State.PENDING),
    **dict.fromkeys(("USUSP", "SSUSP"), State.SUSPENDED),
    **dict.fromkeys(("DONE", "PDONE", "PERR"), State.COMPLETED),
    "PSUSP": State.HELD,
    "RUN": State.RUNNING,
}
_WAITING = (State.PENDING, State.HELD)
_MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec"
_MOMENT = re.compile(r"([A-Z][a-z]{2}) +(\d\d?) (\d\d):(\d\d)(?::(\d\d))?(?: (\d{4}))?")


def to_reports(records: Iterable[Record], target: Target) -> list[Report]:
    """LSF lists each waiting task of an array by itself. Here those that are alike are one."""
    reports = []
    waiting: defaultdict[object, list[Report]] = defaultdict(list)
    for report in bounded(readable(records, lambda record: _report(record, target))):
        if report.task and report.state in _WAITING:
            waiting[report.scheduler_id, report.submitted_at, report.state].append(report)
        else:
            reports.append(report)
    for alike in waiting.values():
        tasks = format_tasks(report.task for report in alike if report.task)
        reports.append(replace(alike[0], task=None, own_id=None, task_range=tasks))
    return reports


def _report(record: Record, target: Target) -> Report:
    submitted_at = read_moment(record["SUBMIT_TIME"])
    if not _number(record["JOBID"]) or not submitted_at:
        raise ValueError(f"no job id or no submit time in {record['JOBID']!r:.40}")
    word, task = record["STAT"], _number(record["JOBINDEX"]) or None
    ending = re.search(r"TERM_[A-Z_]+", record["EXIT_REASON"]) if word == "EXIT" else None
    reason = ending[0] if ending else None
    state = reasons.state_after(reason) if word == "EXIT" else _STATES.get(word, State.UNKNOWN)
    if state in _WAITING:
        reason = reason or record["PEND_REASON"].strip(" ;") or None

    # Waiting jobs may have a start and running ones an end, but those are forecasts.
    start = read_moment(record["START_TIME"])
    has_started = bool(record["EXEC_HOST"]) and state not in _WAITING
    marker = re.search(rf"{MARKER_PREFIX}([0-9a-f]+)$", record["JOB_DESCRIPTION"])
    account = record["USER_GROUP" if target.profile.account_option == "-G" else "PROJ_NAME"]
    return Report(
        scheduler_id=record["JOBID"],
        task=task,
        own_id=own_id(record),
        marker=marker[1] if marker else None,
        name=(record["JOB_NAME"].rpartition("[")[0] if task else "") or record["JOB_NAME"],
        state=state,
        scheduler_state=word,
        reason=reason,
        exit_code={State.COMPLETED: 0, State.FAILED: _number(record["EXIT_CODE"])}.get(state),
        # It tells attempts apart, and some versions of bjobs leave out the seconds that bhist has.
        submitted_at=submitted_at.replace(second=0),
        expected_start=start if word == "PEND" else None,
        started_at=start if has_started else None,
        ended_at=read_moment(record["FINISH_TIME"]) if state.final else None,
        time_limit=_limit(record["RUNTIMELIMIT"]),
        partition=record["QUEUE"] or None,
        account=account or None,
        **(_allocation(record, target) if has_started else {}),
        usage=usage(record) if state.final and has_started else None,
        trail=_trail(record, target, is_ours=bool(marker)),
    )


def own_id(record: Record) -> str:
    task = _number(record["JOBINDEX"])
    return f"{record['JOBID']}_{task}" if task else record["JOBID"]


def usage(record: Record) -> Usage:
    return Usage(_seconds(record["CPU_USED"]), read_size(record["MAX_MEM"]) or None)


def read_moment(text: str) -> datetime | None:
    """A time without a year is the latest that lies at most a month ahead."""
    if not (match := _MOMENT.search(text)) or match[1] not in _MONTHS:
        return None
    month, latest = _MONTHS.index(match[1]) // 3 + 1, datetime.now(UTC) + timedelta(days=31)
    day, hour, minute, second = (int(part or 0) for part in match.groups()[1:5])
    for year in [int(match[6])] if match[6] else range(latest.year, latest.year - 9, -1):
        try:
            moment = datetime(year, month, day, hour, minute, second, tzinfo=UTC)
        except ValueError:
            continue  # Such as 29 February.
        if match[6] or moment <= latest:
            return moment
    return None


def _number(text: str) -> int | None:
    return int(text) if re.fullmatch(r"[0-9]{1,12}", text) else None


def _seconds(text: str) -> float | None:
    if clock := re.fullmatch(r"([0-9]{1,9}):([0-9]{2}):([0-9]{2})", text):
        return int(clock[1]) * 3600 + int(clock[2]) * 60 + int(clock[3])
    plain = re.match(r"([0-9]{1,12}(?:\.[0-9]+)?) second", text)
    return float(plain[1]) if plain else None


def _limit(text: str) -> int | None:
    minutes = re.match(r"([0-9]{1,9}\.[0-9]+)(/| min|$)", text)
    return round(float(minutes[1]) * 60 if minutes else _seconds(text) or 0) or None


def _allocation(record: Record, target: Target) -> dict[str, Any]:
    slots: Counter[str] = Counter()
    for count, host in re.findall(r"(?:([0-9]{1,9})\*)?([^\s:*<>]+)", record["EXEC_HOST"]):
        slots[host] += int(count or 1)
    cpus, request = _number(record["SLOTS"]) or slots.total(), record["EFFECTIVE_RESREQ"]
    factors = {"task": cpus, "host": len(slots), "job": 1}

    def reserved(name: str, unit: str, per_core: bool) -> int:
        found = re.search(rf"rusage\[(?:[^]]*[,:])?{name}=([0-9.]+\w*)(?:/(\w+))?", request)
        if not found:
            return 0
        scope = found[2] or ("task" if per_core else "host")
        return (read_size(found[1], unit) or 0) * factors.get(scope, 1)

    model = re.search(r"gpu_model0 *== *([\w.+-]+)", request)
    return {
        "nodes": ",".join(slots),
        "node_count": len(slots),
        "cpus": cpus,
        "memory": reserved("mem", target.profile.memory_unit, habits.reserves_per_core(target))
        or None,
        "gpus": reserved("ngpus_(?:physical|excl_p)", "M", target.inventory.reserves_per_cpu),
        "gpu_model": model[1] if model else None,
    }


def _trail(record: Record, target: Target, *, is_ours: bool) -> Trail:
    folder = target.with_variables(record["SUB_CWD"])  # It may hold a literal $HOME.
    if is_ours or not record["OUTPUT_FILE"]:  # Of our own jobs, LSF knows only its report.
        return Trail(folder=folder or None)
    stdout, stderr = (
        posixpath.join(folder.replace("%", "%%"), target.with_variables(path))
        for path in (record["OUTPUT_FILE"], record["ERROR_FILE"] or record["OUTPUT_FILE"])
    )
    return Trail(folder=folder or None, is_batch=True, stdout=stdout, stderr=stderr)
