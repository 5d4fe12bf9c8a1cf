"""A job's state, times and counts, as they follow from its runs and its waiting tasks."""

from collections import Counter
from datetime import timedelta

from app.clusters.models import Connection
from app.db import now
from app.jobs.models import RECENT, Run
from app.jobs.tracking.tracked import Tracked
from app.schedulers.reports import Report, State
from app.spec.arrays import parse_tasks

# The state of an array is the first of these that any of its tasks has.
_PRECEDENCE = (
    State.RUNNING,
    State.SUSPENDED,
    State.PENDING,
    State.HELD,
    State.UNKNOWN,
    State.OUT_OF_MEMORY,
    State.TIMEOUT,
    State.FAILED,
    State.CANCELLED,
    State.COMPLETED,
)


def sum_up(
    one: Tracked,
    current: list[Report],
    past: list[Report],
    connection: Connection,
    *,
    in_doubt: bool,
) -> None:
    """Tasks that nothing lists count as waiting, until the job is `in_doubt`."""
    job, latest = one.job, one.latest_runs()
    for run in one.runs:
        if run is not latest[run.task] and not run.superseded:
            run.superseded = True
    unseen = one.unstarted_tasks()
    counts = Counter(run.state for run in latest.values())
    counts[State.CANCELLED] += len(one.dropped_tasks())
    examples: dict[State, Run | Report] = {run.state: run for run in latest.values()}
    waiting: set[int] = set()
    for report in current:
        if tasks := unseen.intersection(parse_tasks(report.task_range)) - waiting:
            waiting |= tasks
            counts[report.state] += len(tasks)
            examples.setdefault(report.state, report)
    if unaccounted := len(unseen - waiting):
        counts[State.UNKNOWN if in_doubt else State.PENDING] += unaccounted

    had_started, had_ended, was = bool(job.started_at), job.state.final, job.state
    state = next(state for state in _PRECEDENCE if counts[state])
    example = examples.get(state)
    job.revise(
        state=state,
        tasks={each.value: counts[each] for each in _PRECEDENCE if counts[each]},
        scheduler_state=example.scheduler_state if example else None,
        reason=example.reason if example else None,
        exit_code=example.exit_code if example else None,
        expected_start=min((r.expected_start for r in current if r.expected_start), default=None),
        started_at=min((r.started_at for r in latest.values() if r.started_at), default=None),
    )
    if job.state.final:
        # An array that was cancelled while it waited has its end only in the report.
        ends = [run.ended_at for run in one.runs] + [report.ended_at for report in current + past]
        job.ended_at = max(filter(None, ends), default=job.ended_at or now())
        job.tracked = one.awaits_accounting
    elif had_ended:  # Requeued after its end.
        job.ended_at, job.diagnosis, job.cancel_requested = None, None, False

    # Most of what ended before the member connected is examined only when they look at it.
    if not job.ended_before(connection.created_at - (RECENT if job.failed_tasks else timedelta())):
        turned = (had_started, had_ended) != (bool(job.started_at), job.state.final)
        turned |= job.state is State.UNKNOWN and was is not State.UNKNOWN
        has_files = one.trail_grew or any(run.has_files_to_read(job) for run in one.runs)
        job.revise(to_examine=job.to_examine or turned or has_files)
