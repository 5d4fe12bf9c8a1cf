"""The jobs that take a pipeline on from where it went wrong."""

from collections.abc import Sequence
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
from app.pipelines.drafting import Drafted
from app.pipelines.progress import Progress, Stage
from app.schedulers.reports import State
from app.spec.arrays import parse_tasks


def drafts(
    session: Session,
    profiles: Profiles,
    person: Person,
    current: Progress,
    edited: Drafted | None,
    *,
    repair: bool,
) -> dict[int, Draft]:
    """By place. Unless `edited`, each asks for what its last job did, less its dependencies."""
    _check(current, edited)
    seat = connections.working_seat(session, person, current.cluster)
    # Refuses if the member has since connected as someone else.
    records.own_job(session, person, current.stages[0].job.id).connection()
    mended = repairs(session, profiles, person, current.failed) if repair else {}
    made: dict[int, Draft] = {}
    for stage in current.to_redo:
        place, origin = stage.place, Origin.of(stage.job)
        if edited:
            request = Request.drafted(profiles, edited.drafts[place])
            origin = edited.drafts[place].origin
        elif place in mended:
            request = mended[place].request
        else:
            request = Request.of(profiles, seat, records.source_of(session, stage.job))
        draft = request.draft(profiles, seat)
        # What a task has made still counts, unless a step before it runs again.
        is_first = made.keys().isdisjoint(dict(stage.node.parents))
        if is_first and draft.plan.array and not again.ARRAY_EXTENT.search(request.shell):
            left = {*parse_tasks(draft.plan.array)} - _completed_tasks(session, current, stage)
            draft = request.for_tasks(sorted(left)).draft(profiles, seat) if left else draft
        made[place] = replace(draft, origin=origin)
    return made


def repairs(
    session: Session, profiles: Profiles, person: Person, failed: Sequence[Stage]
) -> dict[int, Repair]:
    """The changes that are known to mend the failed steps, by place."""
    offers = {
        stage.place: again.offered_repair(
            session, profiles, records.own_job(session, person, stage.job.id)
        )
        for stage in failed
    }
    return {place: offer for place, offer in offers.items() if offer}


def _check(current: Progress, edited: Drafted | None) -> None:
    if edited and (edited.nodes, edited.seat.cluster.name) != (current.nodes, current.cluster):
        raise Conflict(
            "To resume, keep the steps, their edges, the rounds and the cluster as they were. "
            "Otherwise submit it as a new pipeline."
        )
    if current.pipeline.handing_over:
        raise Conflict("This pipeline is being submitted just now.")
    if not current.to_redo:
        raise Conflict("No step has failed or been cancelled, so there is nothing to resume.")
    if current.pipeline.cancel_requested and current.is_active:
        raise Conflict("This pipeline is still being cancelled. Resume it once that is over.")
    for stage in current.to_redo:
        if stage.is_active and stage.job.started_at:
            raise Conflict(f"{stage.node.label} is still running. Wait for its end, or cancel it.")


def _completed_tasks(session: Session, current: Progress, stage: Stage) -> set[int]:
    """In any of the node's jobs that came after the jobs that its parents have now."""
    since = max((current.stages[parent].job.id for parent, _ in stage.node.parents), default=0)
    query = select(Run.task).join(Job).where(Run.state == State.COMPLETED, ~col(Run.superseded))
    own = (Job.pipeline_id == current.pipeline.id, Job.pipeline_step == stage.place, Job.id > since)
    return set(session.exec(query.where(*own)))
