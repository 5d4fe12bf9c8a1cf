"""The jobs that take a pipeline on from where it went wrong."""

from dataclasses import replace

from sqlmodel import Session, col, select

from app.accounts.models import Person
from app.clusters import connections
from app.clusters.profiles import Profiles
from app.errors import Conflict
from app.jobs import again, records
from app.jobs.diagnosis.repairs import Repair
from app.jobs.drafts import Draft, Origin
from app.jobs.models import Job, Run
from app.jobs.reruns import Request
from app.pipelines.progress import Progress
from app.schedulers.reports import State
from app.spec.arrays import parse_tasks


def drafts(
    session: Session, profiles: Profiles, person: Person, current: Progress, *, repair: bool
) -> dict[int, Draft]:
    """By place. Each asks for what its last job did, with none of that job's dependencies."""
    _check(current)
    seat = connections.working_seat(session, person, current.cluster)
    # Refuses if the member has since connected as someone else.
    records.own_job(session, person, current.stages[0].job.id).connection()
    mended = repairs(session, profiles, person, current) if repair else {}
    made: dict[int, Draft] = {}
    for stage in current.to_redo:
        job = stage.job
        if stage.place in mended:
            request = mended[stage.place].request
        else:
            request = Request.of(profiles, seat, records.source_of(session, job))
        # What a task has made still counts, unless a step before it runs again.
        is_first = made.keys().isdisjoint(dict(stage.node.parents))
        if is_first and job.array and not again.ARRAY_EXTENT.search(request.shell):
            request = request.for_tasks(_unfinished_tasks(session, job))
        made[stage.place] = replace(request.draft(profiles, seat), origin=Origin.of(job))
    return made


def repairs(
    session: Session, profiles: Profiles, person: Person, current: Progress
) -> dict[int, Repair]:
    """The changes that are known to mend the failed steps, by place."""
    offers = {
        stage.place: again.offered_repair(
            session, profiles, records.own_job(session, person, stage.job.id)
        )
        for stage in current.failed
    }
    return {place: offer for place, offer in offers.items() if offer}


def _check(current: Progress) -> None:
    if current.pipeline.handing_over:
        raise Conflict("This pipeline is being submitted just now.")
    if not current.to_redo:
        raise Conflict("No step has failed or been cancelled, so there is nothing to resume.")
    if current.pipeline.cancel_requested and current.is_active:
        raise Conflict("This pipeline is still being cancelled. Resume it once that is over.")
    for stage in current.to_redo:
        if stage.is_active and stage.job.started_at:
            raise Conflict(f"{stage.node.label} is still running. Wait for its end, or cancel it.")


def _unfinished_tasks(session: Session, job: Job) -> list[int]:
    done = select(Run.task).where(Run.job_id == job.id, Run.state == State.COMPLETED)
    return sorted({*parse_tasks(job.array)} - {*session.exec(done.where(~col(Run.superseded)))})
