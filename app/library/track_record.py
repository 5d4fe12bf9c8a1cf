"""How a template's jobs have fared. Only totals leave here, never whose jobs they were."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from sqlmodel import Session, col, func, select

from app.jobs.models import Job, Run, Source
from app.schedulers.reports import FAILED_STATES, State

RECENT_JOBS = 50
MOST_RUNS = 1000


@dataclass
class Tally:
    runs: int = 0
    completed: int = 0
    failed: int = 0

    @property
    def success_rate(self) -> float | None:
        """A job that was cancelled, or has not ended, counts neither way."""
        return self.completed / judged if (judged := self.completed + self.failed) else None


@dataclass(frozen=True)
class TrackRecord:
    """Times are medians in seconds, and memory is in MiB. None means that it was not measured."""

    runs: int
    success_rate: float | None
    typical_wait: float | None
    typical_run_time: float | None
    peak_memory: int | None


def tallies(session: Session, template_ids: Sequence[int]) -> defaultdict[int | None, Tally]:
    query = select(Job.template_id, Job.state, func.count()).join(Source)
    query = query.where(col(Job.template_id).in_(template_ids), Source.is_full_job())
    found: defaultdict[int | None, Tally] = defaultdict(Tally)
    for template_id, state, count in session.exec(query.group_by(col(Job.template_id), Job.state)):
        found[template_id].runs += count
        found[template_id].completed += count * (state is State.COMPLETED)
        found[template_id].failed += count * (state in FAILED_STATES)
    return found


def of(session: Session, template_id: int) -> TrackRecord:
    tally = tallies(session, [template_id])[template_id]
    query = select(Run).where(col(Run.job_id).in_(recent_jobs(session, template_id)))
    runs = session.exec(query.order_by(col(Run.id).desc()).limit(MOST_RUNS)).all()
    waits = [(run.started_at - run.submitted_at).total_seconds() for run in runs if run.started_at]
    completed = [run for run in runs if run.state is State.COMPLETED]
    times = [run.seconds for run in completed if run.seconds is not None]
    return TrackRecord(
        runs=tally.runs,
        success_rate=tally.success_rate,
        typical_wait=median(waits) if waits else None,
        typical_run_time=median(times) if times else None,
        peak_memory=max((run.peak_memory for run in completed if run.peak_memory), default=None),
    )


def recent_jobs(
    session: Session, template_id: int, cluster_id: int | None = None, most: int = RECENT_JOBS
) -> Sequence[int]:
    query = select(Job.id).join(Source).where(Job.template_id == template_id, Source.is_full_job())
    if cluster_id:
        query = query.where(Job.cluster_id == cluster_id)
    return session.exec(query.order_by(col(Job.id).desc()).limit(most)).all()
