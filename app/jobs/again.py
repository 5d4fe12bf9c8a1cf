"""Running a job again: as it was, repaired, or only its failed tasks."""

from dataclasses import dataclass
from typing import Literal

from sqlmodel import Session

from app.clusters.profiles import Profiles
from app.errors import Conflict
from app.jobs import records, reruns
from app.jobs.diagnosis import repairs
from app.jobs.models import NO_TASK
from app.jobs.records import OwnJob
from app.jobs.reruns import Request
from app.spec.arrays import format_tasks
from app.spec.findings import Finding, info, warning

Tasks = Literal["all", "failed"]


@dataclass(frozen=True)
class Again:
    request: Request
    changes: list[Finding]  # How it differs from the earlier job, and what is unsure.


def prepare(
    session: Session, profiles: Profiles, own: OwnJob, *, repair: bool, tasks: Tasks
) -> Again:
    job, source = own.job, records.source_of(session, own.job)
    request, changes = Request.of(profiles, own.seat, source), []
    if source.script_is_later:
        message = "The script's file has changed since the job was submitted. This is the new text."
        changes.append(warning(message, None))
    if job.trail is not None and not job.trail.get("line"):
        message = "Options from the job's command line are not known. Check its resources."
        changes.append(warning(message, None))

    if repair:
        if not (mended := offered_repair(session, profiles, own)):
            raise Conflict("No change to this job is known to mend it.")
        request = mended.request
        changes.append(info(f"Changed to run with {mended.summary}.", mended.field))
    if tasks == "failed":
        if not job.array or not (failed := reruns.failed_tasks(session, job)):
            raise Conflict("This job has no failed tasks.")
        request = request.for_tasks(failed)
        changes.append(info(f"Only the tasks that failed: {format_tasks(failed)}.", "array"))
    return Again(request, changes)


def offered_repair(session: Session, profiles: Profiles, own: OwnJob) -> repairs.Repair | None:
    source = records.source_of(session, own.job)
    if not (diagnosis := own.job.diagnosis) or not source.script:
        return None
    task = NO_TASK if diagnosis["task"] is None else diagnosis["task"]
    run = records.latest_run(session, own.job, task)
    return repairs.repair(Request.of(profiles, own.seat, source), run) if run else None
