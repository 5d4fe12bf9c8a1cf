"""Running a job again: as it was, repaired, or only its failed tasks."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from sqlmodel import Session, col, select

from app.clusters.profiles import Profiles
from app.errors import Conflict
from app.jobs import records, reruns
from app.jobs.diagnosis import repairs
from app.jobs.models import Job, Run
from app.jobs.records import OwnJob
from app.jobs.reruns import Cause, Request
from app.schedulers.reports import Trail
from app.spec.arrays import format_tasks
from app.spec.findings import Finding, info, warning
from app.spec.resources import Gpus

Tasks = Literal["all", "failed"]

MOST_CAUSES = 10
ARRAY_EXTENT = re.compile(r"\w+_(ARRAY_TASK|JOBINDEX)_(COUNT|MIN|MAX|END|STEP)\b")


@dataclass(frozen=True)
class Again:
    request: Request
    changes: list[Finding]  # How it differs from the earlier job, and what is unsure.


def prepare(
    session: Session,
    profiles: Profiles,
    own: OwnJob,
    *,
    repair: bool,
    tasks: Tasks,
    task: int | None = None,
) -> Again:
    """A repair is for the cause of `task`, and then only that cause's tasks count as failed."""
    if own.job.session_kind:
        raise Conflict("This job is an interactive session. Start another from its page.")
    as_before = _as_before(session, profiles, own)
    request, changes = as_before.request, as_before.changes
    causes = reruns.causes(session, own.job)
    if repair:
        if not (offer := _offer(session, own.job, request, causes, task)):
            raise Conflict("No change to this job is known to mend it.")
        mended, its_cause = offer
        request, causes = mended.request, [its_cause]
        changes.append(info(f"Changed to run with {mended.summary}.", mended.field))
    if tasks == "failed":
        if not own.job.array or not causes:
            raise Conflict("This job has no failed tasks.")
        failed = [task for cause in causes for task in cause.tasks]
        request = request.for_tasks(failed)
        changes.append(info(f"Only the task numbers that failed: {format_tasks(failed)}.", "array"))
        if extent := ARRAY_EXTENT.search(request.shell):
            message = f"{extent[0]} will describe just these tasks. Write out its earlier value."
            changes.append(warning(message, "command"))
    return Again(request, changes)


def offered_repair(
    session: Session, profiles: Profiles, own: OwnJob, task: int | None = None
) -> repairs.Repair | None:
    job = own.job
    if job.session_kind or not job.diagnosis or not records.source_of(session, job).script:
        return None
    request = _as_before(session, profiles, own).request
    offer = _offer(session, own.job, request, reruns.causes(session, own.job), task)
    return offer[0] if offer else None


def _offer(
    session: Session, job: Job, request: Request, causes: list[Cause], task: int | None
) -> tuple[repairs.Repair, Cause] | None:
    """For that task's cause, or else for the commonest one that has a repair."""
    for cause in [cause for cause in causes if task in (None, *cause.tasks)][:MOST_CAUSES]:
        run = records.latest_run(session, job, cause.tasks[0])
        if run and (mended := repairs.repair(request, run)):
            return mended, cause
    return None


def _as_before(session: Session, profiles: Profiles, own: OwnJob) -> Again:
    job, source = own.job, records.source_of(session, own.job)
    request, changes = Request.of(profiles, own.seat, source), []
    if job.trail is None:
        return Again(request, [])
    if source.script_is_later:
        message = "The script's file has changed since the job was submitted. This is the new text."
        changes.append(warning(message, None))
    if doubts := request.scheduler.retrace(Trail(**job.trail)).findings:
        request = request.changed(**_given(session, job, request))
        instead = "It asks for the time, CPUs, memory and GPUs that the job was given."
        changes.append(warning(f"{doubts[0].message} {instead} Check the rest.", None))
    changes.append(info("Variables that were set in the submitting shell are not known.", None))
    return Again(request, changes)


def _given(session: Session, job: Job, request: Request) -> dict[str, Any]:
    """The fields that ask for what the job's last run had."""
    runs = select(Run).where(Run.job_id == job.id, col(Run.cpus).is_not(None))
    run, asked = session.exec(runs.order_by(col(Run.id).desc()).limit(1)).first(), request.resources
    given: dict[str, Any] = {"array": None if asked.array else job.array}
    if run:
        nodes = run.node_count or 1
        given["time"] = run.time_limit
        given["nodes"] = nodes if nodes > 1 else None
        given["cpus"] = max((run.cpus or 1) // nodes // asked.tasks_on_a_node, 1)
        given["memory"] = run.memory and run.memory // nodes
        if run.gpus and run.gpus != asked.gpus_on_a_node * nodes:
            model = run.gpu_model if "," not in (run.gpu_model or "") else None
            given["gpus"] = Gpus(count=max(run.gpus // nodes, 1), model=model)
    return {name: value for name, value in given.items() if value}
