"""Giving a graph of jobs to the scheduler: all of it, or none.

All jobs are recorded first, and then sent with parents before children. Those that could start go
in on hold, and are released once the last is accepted. So nothing runs of a graph that is refused
or interrupted, and no parent can end, and be forgotten, before its children are in.
"""

import contextlib
from collections.abc import Mapping
from dataclasses import replace

from sqlmodel import Session, col, select

from app.accounts.models import Person
from app.clusters.links import Links
from app.clusters.profiles import Profiles
from app.db import Database, now
from app.errors import BatchdeckError
from app.jobs import submission, waiting
from app.jobs.desk import Desk
from app.jobs.drafts import Draft
from app.jobs.models import Job
from app.jobs.submission import Packed, Submissions
from app.pipelines import drafting, graph, progress
from app.pipelines.blueprint import Blueprint
from app.pipelines.models import Pipeline
from app.pipelines.progress import Progress, Stage
from app.pipelines.steward import Steward
from app.remote.client import Worker
from app.schedulers.dependencies import Dependency, Outcome
from app.schedulers.reports import Accepted, Refused, State
from app.spec.findings import Blocked, error

NEVER_SENT = Refused("It was not submitted, since the pipeline's submission broke off before it.")

Answers = dict[int, Accepted | Refused | None]  # By place. None where the answer was lost.


class Handover:
    def __init__(
        self,
        db: Database,
        links: Links,
        profiles: Profiles,
        submissions: Submissions,
        desk: Desk,
        steward: Steward,
    ) -> None:
        self._db = db
        self._links = links
        self._profiles = profiles
        self._submissions = submissions
        self._desk = desk
        self._steward = steward

    async def run(
        self,
        person: Person,
        pipeline: Pipeline,
        drafts: Mapping[int, Draft],
        before: Pipeline | None = None,
    ) -> int:
        """Submit these nodes. A refusal leaves the pipeline as it was `before`, or leaves none.

        If an answer is lost, the steward finishes or undoes the work.
        """
        self._submissions.allow(person, jobs=len(drafts))
        worker = await self._links.of(next(iter(drafts.values())).seat.usable()).worker()
        jobs = await self._submissions.pack(worker, person, drafts.values())
        packed = dict(zip(drafts, jobs, strict=True))
        with self._submissions.under_way(jobs):
            recorded = await self._db.write(_record, person, pipeline, packed)
            answers = await self._send(worker, recorded, packed)
            sent = await self._db.write(_record_answers, recorded.pipeline.id, answers)
            # One job for each folder, whose commit is then looked up.
            for place in {drafts[p].batch.folder: p for p in reversed(answers)}.values():
                self._desk.follow(drafts[place], sent.stages[place].job)

            place, last = answers.popitem()
            if isinstance(last, Refused):
                await self._take_back(person, sent, before)
                await self._submissions.unpack(worker, jobs)
                raise _refusal(sent, place, last)
            if last:
                with contextlib.suppress(BatchdeckError):
                    await self._steward.release(person, sent)
        return sent.pipeline.id

    async def _send(
        self, worker: Worker, recorded: Progress, packed: Mapping[int, Packed]
    ) -> Answers:
        """Stops at the first job that is not accepted."""
        gates = {stage.place for stage in recorded.gates}
        answers: Answers = {}
        for stage in recorded.handed_over:
            draft = packed[stage.place].draft
            scheduler = self._profiles.scheduler(draft.seat.cluster)
            try:
                parents = [
                    _dependency(recorded.stages[p], on, answers) for p, on in stage.node.parents
                ]
                draft = waiting.behind(scheduler, draft, [one for one in parents if one])
            except BatchdeckError as conflict:  # A parent has ended since the resume was planned.
                return answers | {stage.place: Refused(conflict.message)}
            if stage.place in gates:
                draft = replace(draft, batch=scheduler.on_hold(draft.batch))
            await self._submissions.wait_for_turn(draft)
            ready = replace(packed[stage.place], draft=draft)
            answers[stage.place] = await self._submissions.send(worker, ready, stage.job)
            if not isinstance(answers[stage.place], Accepted):
                break
        return answers

    async def _take_back(self, person: Person, sent: Progress, before: Pipeline | None) -> None:
        with contextlib.suppress(BatchdeckError):  # They are on hold, and the steward tries again.
            await self._steward.cancel(person, sent.handed_over)
            await self._db.write(_forget, sent, before)


def _dependency(parent: Stage, on: Outcome, answers: Answers) -> Dependency | None:
    """None for one that is met, and needs no word to the scheduler."""
    job, is_array = parent.job, bool(parent.job.array)
    if isinstance(answer := answers.get(parent.place), Accepted):
        return Dependency(answer.scheduler_id, on, State.SUBMITTING, is_array)
    if not job.scheduler_id or (parent.outcome and not parent.rules_out(on)):
        return None
    return Dependency(job.scheduler_id, on, job.state, is_array)


def _refusal(sent: Progress, place: int, refused: Refused) -> Blocked:
    node = sent.nodes[place]
    step = Blueprint.model_validate(sent.pipeline.blueprint).steps[node.step]
    message = f"{refused.message.rstrip()} No step was started."
    return Blocked([drafting.about(node, step, error(message, refused.field))])


def _record(
    session: Session, person: Person, pipeline: Pipeline, packed: Mapping[int, Packed]
) -> Progress:
    pipeline = session.merge(pipeline)
    pipeline.attempts, pipeline.handing_over = pipeline.attempts + 1, list(packed)
    pipeline.is_open, pipeline.cancel_requested, pipeline.problem = True, False, None
    session.flush()
    # So that a child's id is above its parents'.
    places = [place for place in graph.in_order(pipeline.graph) if place in packed]
    jobs = submission.record(session, person, [packed[place] for place in places])
    for place, job in zip(places, jobs, strict=True):
        job.pipeline_id, job.pipeline_step = pipeline.id, place
        job.may_resend = False  # Later on, the scheduler may have forgotten its parents.
    return progress.of(session, pipeline)


def _record_answers(session: Session, pipeline_id: int, answers: Answers) -> Progress:
    pipeline = session.get_one(Pipeline, pipeline_id)
    stages = progress.of(session, pipeline).stages
    for place in pipeline.handing_over:
        job, answer = stages[place].job, answers.get(place, NEVER_SENT)
        if isinstance(answer, Accepted):
            submission.record_outcome(session, job.id, answer)
        elif answer:
            job.set_state(State.CANCELLED, answer.message)
            job.tracked, job.ended_at = False, now()
    return progress.of(session, pipeline)


def _forget(session: Session, sent: Progress, before: Pipeline | None) -> None:
    """Leave the pipeline as it was. What the scheduler took stays on record as cancelled jobs."""
    pipeline = session.get_one(Pipeline, sent.pipeline.id)
    ids = [stage.job.id for stage in sent.handed_over]
    for job in session.exec(select(Job).where(col(Job.id).in_(ids))).all():
        job.pipeline_id = job.pipeline_step = None
        if not job.scheduler_id:
            submission.erase(session, job.id)
    if before:
        session.merge(before)
    else:
        session.delete(pipeline)
