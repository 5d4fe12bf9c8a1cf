"""Bringing the stored jobs into line with what the scheduler said."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from sqlmodel import Session, col, update

from app.clusters.models import Connection
from app.db import now
from app.jobs.models import Job, Run
from app.jobs.tracking import adopting
from app.jobs.tracking.absorbing import absorb, note_trail, record_usage
from app.jobs.tracking.marks import Marks
from app.jobs.tracking.room import CROWDED, Room
from app.jobs.tracking.summing_up import sum_up
from app.jobs.tracking.tracked import (
    Index,
    Tracked,
    attempt_of,
    index,
    load_tracked,
    waiting_in,
)
from app.schedulers.reports import FINAL_STATES, Report, State, Usage
from app.spec.arrays import format_tasks, parse_tasks

# Longer than sbatch and its receipt can take, and than accounting lags.
DOUBT_AFTER = timedelta(minutes=3)
GIVE_UP_AFTER = timedelta(days=1)

UNSURE = (
    "The connection broke while this job was being submitted, and the scheduler shows no trace "
    "of it. Batchdeck will not submit it again by itself."
)
MISSING = "The scheduler no longer lists this job, and has no record of how it ended."

OUTGROWN = "This job has more tasks and attempts than Batchdeck follows. Ask the scheduler itself."


@dataclass
class Answers:
    # Other jobs are newer than the answers, whose silence about them says nothing.
    asked_about: frozenset[int]
    queue: Sequence[Report]
    history: Sequence[Report] = ()
    looked_up: frozenset[int] = frozenset()  # The jobs that `history` was asked about.
    usage: Mapping[int, Usage] = field(default_factory=dict)  # So far, by run.
    marks: Marks = field(default_factory=Marks)


def reconcile(session: Session, connection: Connection, answers: Answers) -> list[Tracked]:
    queue, history = index(answers.queue), index(answers.history)
    room = Room.of(session, connection)
    for job_id in room.outgrown:
        _give_up_on(session, session.get_one(Job, job_id))
    tracked = load_tracked(session, room.followed)
    # Where a site drops our marker, a job that is being submitted looks like a stranger.
    if not any(one.job.state is State.SUBMITTING for one in tracked):
        owned = {id(report) for one in tracked for report in one.own(queue)}
        strangers = [report for report in answers.queue if id(report) not in owned]
        tracked += [one for one, _ in adopting.take_in(session, connection, strangers, room)]
    if stored := session.get(Connection, connection.id):
        stored.revise(excess=CROWDED if room.was_short else None)

    heard = [(one, one.own(queue), one.own(history)) for one in tracked]
    news = [(one, [*_credible(one, past), *current]) for one, current, past in heard]
    absorb(session, news, answers.marks)
    for one, current, past in heard:
        looked_up = one.job.id in answers.looked_up
        if current or one.job.id in answers.asked_about:
            _note_dropped_tasks(one, current, has_history=bool(past))
        if one.job.id in answers.asked_about:
            _mind_gaps(one, queue, answers.marks, looked_up=looked_up)
        if looked_up:
            _close_accounts(one, for_good=not connection.has_accounting)
        for run in one.open_runs():
            if usage := answers.usage.get(run.id):
                record_usage(run, usage)
        if one.has_record or current:
            sum_up(one, current, past, connection, in_doubt=_is_in_doubt(one.job))
    return tracked


def absorb_past(session: Session, connection: Connection, reports: Sequence[Report]) -> None:
    """Take in what accounting says of a stretch of time. Jobs that are tracked are left to that."""
    has_active = any(not report.ended_at for report in reports)
    room = Room.of(session, connection) if has_active else Room()
    taken = adopting.take_in(session, connection, reports, room)
    absorb(session, [(one, _credible(one, own)) for one, own in taken], Marks())
    for one, own in taken:
        note_trail(one, {"line": None})
        sum_up(one, [], own, connection, in_doubt=_is_in_doubt(one.job))


def _credible(one: Tracked, past: list[Report]) -> list[Report]:
    """Accounting can call a job running for ever, after the queue has long lost it."""
    lost = {(run.task, run.submitted_at) for run in one.runs if run.state is State.UNKNOWN}
    return [report for report in past if report.ended_at or attempt_of(report) not in lost]


def _close_accounts(one: Tracked, *, for_good: bool) -> None:
    """Stop waiting for what accounting has had time to say, and did not."""
    for run in one.runs:
        if run.is_over and (for_good or now() - (run.ended_at or run.submitted_at) > DOUBT_AFTER):
            run.accounted = True
    if for_good or now() - one.job.created_at > DOUBT_AFTER:
        note_trail(one, {"line": None})


def _note_dropped_tasks(one: Tracked, current: list[Report], *, has_history: bool) -> None:
    """A task that was cancelled while it waited leaves no row anywhere."""
    job = one.job
    if not job.array or not job.submitted_at:
        return
    gone = one.unstarted_tasks() - waiting_in(r for r in current if not r.state.final)
    if not has_history:
        seen_cancelled = waiting_in(report for report in current if report.state.final)
        gone &= seen_cancelled.union(parse_tasks(job.cancelled_tasks))
    if gone:
        job.dropped_tasks = format_tasks(gone.union(parse_tasks(job.dropped_tasks)))


def _mind_gaps(one: Tracked, queue: Index, marks: Marks, *, looked_up: bool) -> None:
    job, current = one.job, one.own(queue)
    if not one.has_gaps(queue):
        job.revise(missing_since=None)
        return

    job.missing_since = job.missing_since or now()
    if looked_up and _is_in_doubt(job):
        listed = set(map(attempt_of, current))
        for run in one.open_runs():
            if (run.task, run.submitted_at) not in listed:
                run.state, run.reason = State.UNKNOWN, MISSING
                run.exit_code = marks.exit_code(job, run.task)
        if not one.has_record and not current and job.state is not State.UNKNOWN:
            job.to_examine = True
            job.set_state(State.UNKNOWN, MISSING if job.scheduler_id else UNSURE)
        job.tracked = bool(current) or now() - job.missing_since < GIVE_UP_AFTER


def _give_up_on(session: Session, job: Job) -> None:
    unfinished = col(Run.state).not_in(FINAL_STATES) & col(Run.ended_at).is_(None)
    session.exec(
        update(Run).where(col(Run.job_id) == job.id, unfinished).values(state=State.UNKNOWN)
    )
    ended = {state: count for state, count in job.tasks.items() if State(state).final}
    if left := sum(job.tasks.values()) - sum(ended.values()):
        job.state, job.reason, job.tasks = State.UNKNOWN, OUTGROWN, {State.UNKNOWN: left} | ended
    job.tracked, job.missing_since, job.to_examine = False, now(), True


def _is_in_doubt(job: Job) -> bool:
    return bool(job.missing_since and now() - job.missing_since > DOUBT_AFTER)
