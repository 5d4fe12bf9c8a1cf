"""A job's folders, and when the site will purge what it wrote there. The cluster is not asked."""

import posixpath
from dataclasses import dataclass
from datetime import datetime, timedelta

from app.clusters.profiles import Profiles
from app.db import now
from app.files import names
from app.files.storage import area_of
from app.jobs.models import Job, Source
from app.jobs.output import TaskView
from app.spec.shell import VARIABLE
from app.spec.site import StorageArea, Target

NOTICE = timedelta(days=7)


@dataclass(frozen=True)
class Purge:
    area: StorageArea
    folder: str
    address: str
    due: datetime


@dataclass(frozen=True)
class JobStorage:
    addresses: dict[str, str]  # Of its folders, by what they are for.
    purge: Purge | None  # Only once it is near.


def storage_of(profiles: Profiles, view: TaskView, source: Source) -> JobStorage:
    job, seat = view.own.job, view.own.seat
    target = profiles.target(seat.cluster, seat.connection)
    if target.user != job.unix_user:
        return JobStorage({}, None)
    folders = _folders(target, view, source)
    addresses = {label: names.address(seat.cluster.name, path) for label, path in folders.items()}
    # A job that names no place for its results is taken to write where it runs.
    label = "Results" if job.results else "Working directory"
    path = folders.get(label)
    return JobStorage(addresses, _purge(target, job, path, addresses[label]) if path else None)


def _folders(target: Target, view: TaskView, source: Source) -> dict[str, str]:
    job, results = view.own.job, view.own.job.results
    if results and (variable := VARIABLE.search(results)):
        results = _above(variable[0], results)
    elif results and not job.array and view.run and view.run.results in ("saved", "copied"):
        results = f"{results}/{job.scheduler_id}"
    logs = posixpath.dirname(job.stdout) if job.stdout and job.stdout != "/dev/null" else ""
    unless_named = (job.trail or {}).get("folder") if job.from_shell else "~"
    folders = {
        "Working directory": source.handover.get("folder") or unless_named,
        "Results": results,
        "Logs": _above("%", logs) if "%" in logs else logs,
        "Code copy": source.code_copy,
    }
    return {label: target.expand(path).rstrip("/") for label, path in folders.items() if path}


def _above(placeholder: str, path: str) -> str:
    """The last folder that is known without the value that only the job has."""
    return path.partition(placeholder)[0].rpartition("/")[0]


def _purge(target: Target, job: Job, folder: str, address: str) -> Purge | None:
    area = area_of(target, folder)
    if not area or not area.purge_days or not job.started_at:
        return None
    lifetime = timedelta(days=area.purge_days)
    due = job.started_at + lifetime  # Its oldest files go first.
    return Purge(area, folder, address, due) if due - now() < min(NOTICE, lifetime / 2) else None
