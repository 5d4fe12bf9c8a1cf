"""One figure for each task of an array: the last match of a pattern in its log."""

from collections.abc import Mapping, Sequence

from sqlmodel import Session, col, select, update

from app.jobs.models import NO_TASK, Job, Run
from app.jobs.output import Output, TaskView
from app.jobs.records import OwnJob
from app.logs.searching import last_matches
from app.remote.client import Worker


async def read(
    worker: Worker, output: Output, own: OwnJob, runs: Sequence[Run], pattern: str
) -> dict[int, str]:
    """By run. Python's logging writes to stderr, so that is searched where stdout has no match."""
    found: dict[int, str] = {}
    views = {r.id: TaskView(own, r.task, r) for r in runs if r.started_at and not r.superseded}
    for stream in TaskView(own, NO_TASK, None).streams:
        paths = {
            run_id: path
            for run_id, view in views.items()
            if run_id not in found and (path := output.path(view, stream))
        }
        matches = await last_matches(worker, list(paths.values()), pattern)
        found |= {run_id: match for run_id, match in zip(paths, matches, strict=True) if match}
    return found


def latest_runs(session: Session, job: Job) -> Sequence[Run]:
    return session.exec(select(Run).where(Run.job_id == job.id, ~col(Run.superseded))).all()


def replace(session: Session, job_id: int, pattern: str | None, found: Mapping[int, str]) -> None:
    session.get_one(Job, job_id).metric_pattern = pattern
    session.exec(update(Run).filter_by(job_id=job_id).values(metric=None))
    if found:
        session.exec(update(Run), params=[{"id": run, "metric": m} for run, m in found.items()])
