"""Looking after open pipelines each time that tracking has heard from the scheduler.

The scheduler runs the graph by itself. What is left for the portal is to finish or undo a
hand-over that was interrupted, to clear away steps that can no longer start, and to tell the
member.
"""

import logging
from collections.abc import Sequence

from sqlmodel import Session, select

from app.accounts.models import Person
from app.clusters.models import Connection
from app.db import Database, hold_still
from app.errors import BatchdeckError, Conflict
from app.jobs.desk import Desk
from app.jobs.following import Following
from app.jobs.models import Job
from app.jobs.submission import Submissions
from app.pipelines import announcing, progress
from app.pipelines.models import Pipeline
from app.pipelines.progress import Progress, Stage
from app.schedulers.reports import State
from app.web.changes import Changes

log = logging.getLogger(__name__)

BROKE_OFF = "Its submission broke off half-way, so the steps that had gone in were cancelled."


class Steward:
    def __init__(
        self,
        db: Database,
        submissions: Submissions,
        following: Following,
        desk: Desk,
        changes: Changes,
    ) -> None:
        self._db = db
        self._submissions = submissions
        self._following = following
        self._desk = desk
        self._changes = changes
        self._has_news: dict[int, bool] = {}  # By connection, while its pipelines are looked at.
        following.after_round.append(self._wake)

    async def release(self, person: Person, sent: Progress) -> None:
        """End a hand-over whose jobs have all been accepted."""
        gates = [stage.job for stage in sent.gates]
        await self._desk.release(person, [job.id for job in gates if _is_held(job)])
        await self._db.write(_end_hand_over, sent.pipeline, None)

    async def stop(self, person: Person, pipeline_id: int) -> None:
        """Cancel all that has not ended. Running steps save their results first."""
        current = await self._db.read(progress.own, person, pipeline_id)
        if self._is_unsettled(current):
            raise Conflict("This pipeline is still being submitted. Cancel it once that is over.")
        if current.is_active:
            await self.cancel(person, current.in_order)
            await self._db.write(_record_cancel, pipeline_id)
            self._changes.announce(person.id)

    async def cancel(self, person: Person, stages: Sequence[Stage]) -> None:
        """Children go first, or the end of their parents would start some of them."""
        jobs = [stage.job for stage in reversed(stages) if stage.job.can_cancel]
        await self._desk.cancel(person, [j.id for j in jobs if not j.started_at], at_once=True)
        await self._desk.cancel(person, [j.id for j in jobs if j.started_at])

    def _wake(self, connection: Connection) -> None:
        if connection.id not in self._has_news:
            self._following.in_background(self._look(connection))
        self._has_news[connection.id] = True

    async def _look(self, connection: Connection) -> None:
        try:
            while self._has_news[connection.id]:
                self._has_news[connection.id] = False
                for person, current in await self._db.read(_open_pipelines, connection):
                    try:
                        await self._tend(person, current)
                    except BatchdeckError as error:  # The next round brings another try.
                        log.info("Pipeline %s must wait: %s", current.pipeline.id, error.message)
        except Exception:
            log.exception("Could not look after the pipelines of connection %s", connection.id)
        finally:
            del self._has_news[connection.id]

    async def _tend(self, person: Person, current: Progress) -> None:
        if current.pipeline.handing_over:
            await self._settle(person, current)
            return
        if current.failed or not current.is_active:
            await self._db.write(_conclude, current.pipeline.id)
        # The scheduler was asked to cancel these, but does so in its own time, level by level.
        if doomed := [s for s in current.in_order if s.is_skipped and _is_left(s.job)]:
            await self.cancel(person, doomed)

    async def _settle(self, person: Person, sent: Progress) -> None:
        """Tracking learns from their receipts which jobs went in, and sends none of the others."""
        if self._is_unsettled(sent):
            return
        if all(stage.job.scheduler_id for stage in sent.handed_over):
            await self.release(person, sent)
        else:
            await self.cancel(person, sent.handed_over)
            await self._db.write(_end_hand_over, sent.pipeline, BROKE_OFF)
        self._changes.announce(person.id)

    def _is_unsettled(self, sent: Progress) -> bool:
        jobs = (stage.job for stage in sent.handed_over)
        return any(j.state is State.SUBMITTING or self._submissions.is_under_way(j) for j in jobs)


def _is_held(job: Job) -> bool:
    """One that tracking has not seen yet is still as it went in."""
    return job.state is State.HELD or (job.state is State.PENDING and not job.scheduler_state)


def _is_left(job: Job) -> bool:
    return job.can_cancel and not job.cancel_requested


def _open_pipelines(session: Session, connection: Connection) -> list[tuple[Person, Progress]]:
    hold_still(session)
    query = select(Person, Pipeline).join(Pipeline).where(Pipeline.is_open == True)  # noqa: E712
    query = query.where(
        Person.id == connection.person_id, Pipeline.cluster_id == connection.cluster_id
    )
    return [(person, progress.of(session, row)) for person, row in session.exec(query).all()]


def _end_hand_over(session: Session, seen: Pipeline, problem: str | None) -> None:
    pipeline = session.get(Pipeline, seen.id)
    if not pipeline or not pipeline.handing_over or pipeline.attempts != seen.attempts:
        return  # The request that began it has seen it through after all.
    for job in (stage.job for stage in progress.of(session, pipeline).handed_over):
        if job.state is State.FAILED and not job.scheduler_id:
            job.set_state(State.CANCELLED, job.reason)  # Through no fault of its own.
    pipeline.handing_over, pipeline.problem = [], problem
    if problem:
        announcing.announce(session, progress.of(session, pipeline))


def _record_cancel(session: Session, pipeline_id: int) -> None:
    pipeline = session.get_one(Pipeline, pipeline_id)
    pipeline.cancel_requested, pipeline.handing_over = True, []


def _conclude(session: Session, pipeline_id: int) -> None:
    current = progress.of(session, session.get_one(Pipeline, pipeline_id))
    if not current.pipeline.handing_over:  # Or else it has been resumed meanwhile.
        announcing.announce(session, current)
        current.pipeline.is_open = not all(stage.job.is_over for stage in current.stages)
