"""Bringing the stored jobs into line with what the scheduler said."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import timedelta

from sqlmodel import Session, col, insert, select, update

from app.clusters.models import Connection
from app.db import now
from app.jobs.models import Job, Run
from app.jobs.tracking import adopting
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
from app.spec.arrays import MOST_TASKS, format_tasks, parse_tasks

# Longer than sbatch and its receipt can take, and than accounting lags.
DOUBT_AFTER = timedelta(minutes=3)
GIVE_UP_AFTER = timedelta(days=1)

UNSURE = (
    "The connection broke while this job was being submitted, and the scheduler shows no trace "
    "of it. Batchdeck will not submit it again by itself."
)
MISSING = "The scheduler no longer lists this job, and has no record of how it ended."

OUTGROWN = "This job has more tasks and attempts than Batchdeck follows. Ask the scheduler itself."

_COPIED = [f.name for f in fields(Report) if f.name in Run.model_fields and f.name != "task"]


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

    for one in tracked:
        current, past = one.own(queue), one.own(history)
        looked_up = one.job.id in answers.looked_up
        if current or past:
            # The queue is fresher, so it is last.
            _absorb(session, one, [*_credible(one, past), *current], answers.marks)
        if current or one.job.id in answers.asked_about:
            _note_dropped_tasks(one, current, has_history=bool(past))
        if one.job.id in answers.asked_about:
            _mind_gaps(one, queue, answers.marks, looked_up=looked_up)
        if looked_up:
            _close_accounts(one, for_good=not connection.has_accounting)
        for run in one.open_runs():
            if usage := answers.usage.get(run.id):
                _record_usage(run, usage)
        if one.has_record or current:
            sum_up(one, current, past, connection, in_doubt=_is_in_doubt(one.job))
    return tracked


def absorb_past(session: Session, connection: Connection, reports: Sequence[Report]) -> None:
    """Take in what accounting says of a stretch of time. Jobs that are tracked are left to that."""
    has_active = any(not report.ended_at for report in reports)
    room = Room.of(session, connection) if has_active else Room()
    for one, own in adopting.take_in(session, connection, reports, room):
        _absorb(session, one, _credible(one, own), Marks())
        _note_trail(one, {"line": None})
        sum_up(one, [], own, connection, in_doubt=_is_in_doubt(one.job))


def _credible(one: Tracked, past: list[Report]) -> list[Report]:
    """Accounting can call a job running for ever, after the queue has long lost it."""
    lost = {(run.task, run.submitted_at) for run in one.runs if run.state is State.UNKNOWN}
    return [report for report in past if report.ended_at or attempt_of(report) not in lost]


def _absorb(session: Session, one: Tracked, reports: list[Report], marks: Marks) -> None:
    job = one.job
    if not reports:
        return
    first = min(reports, key=lambda report: report.submitted_at)
    submitted_at = min(job.submitted_at or first.submitted_at, first.submitted_at)
    job.revise(scheduler_id=first.scheduler_id, submitted_at=submitted_at)
    if job.from_shell:
        _learn_about(one, reports)

    # The others are waiting tasks, or what is left of them after a cancel.
    attempts = [report for report in reports if report.task is not None or not job.array]
    _add_runs(session, one, attempts)
    runs: dict[tuple[int, object], Run] = {(run.task, run.submitted_at): run for run in one.runs}
    for report in attempts:
        _update(run := runs[attempt_of(report)], report)
        if report.usage and not run.accounted:
            _record_usage(run, report.usage)
            run.accounted = True
        if job.results:
            run.results = marks.results(job, run.task) or run.results
        if run.state is State.FAILED:
            # Accounting drops 128 from exit codes, so the script's own record is the better one.
            run.exit_code = marks.exit_code(job, run.task) or run.exit_code


def _add_runs(session: Session, one: Tracked, reports: list[Report]) -> None:
    """With one statement, since making each `Run` takes several times as long as loading it."""
    known = {(run.task, run.submitted_at) for run in one.runs}
    first_said = {attempt_of(report): report for report in reversed(reports)}
    rows = [
        {"job_id": one.job.id, "task": key[0]} | {name: getattr(report, name) for name in _COPIED}
        for key, report in reversed(first_said.items())
        if key not in known
    ]
    if rows:
        session.connection().execute(insert(Run), rows)
        newest = max((run.id for run in one.runs), default=0)
        one.runs += session.exec(select(Run).where(Run.job_id == one.job.id, Run.id > newest))


def _update(run: Run, report: Report) -> None:
    was_final = run.state.final
    if was_final and not report.state.final and not report.ended_at:
        return  # Accounting lags.
    for name in _COPIED:
        stored, reported = getattr(run, name), getattr(report, name)
        # Of a run's end, the queue has the truer exit code and reason, and is heard first.
        keep = was_final and (reported is None or (stored and name in ("exit_code", "reason")))
        if stored != reported and not keep:
            setattr(run, name, reported)


def _learn_about(one: Tracked, reports: list[Report]) -> None:
    job = one.job
    job.revise(created_at=job.submitted_at or job.created_at)
    tasks = waiting_in(reports) | {report.task for report in reports if report.task is not None}
    if tasks - set(known := parse_tasks(job.array)):
        job.array = format_tasks(sorted(tasks.union(known))[:MOST_TASKS])
    for trail in dict.fromkeys(report.trail for report in reports):
        _note_trail(one, {name: said for name, said in vars(trail).items() if said is not None})
        if trail.stdout:
            job.revise(stdout=trail.stdout, stderr=trail.stderr)


def _note_trail(one: Tracked, parts: Mapping[str, object]) -> None:
    if (trail := one.job.trail) is None:
        return
    news = {
        name: said
        for name, said in parts.items()
        if name not in trail or (said and not trail[name])
    }
    if news:
        one.job.trail, one.trail_grew = trail | news, True


def _record_usage(run: Run, usage: Usage) -> None:
    run.cpu_seconds, run.measured_at = usage.cpu_seconds, run.ended_at or now()
    if usage.peak_memory and usage.peak_memory >= (run.peak_memory or 0):
        run.peak_memory, run.peak_is_estimate = usage.peak_memory, usage.peak_is_estimate


def _close_accounts(one: Tracked, *, for_good: bool) -> None:
    """Stop waiting for what accounting has had time to say, and did not."""
    for run in one.runs:
        if run.is_over and (for_good or now() - (run.ended_at or run.submitted_at) > DOUBT_AFTER):
            run.accounted = True
    if for_good or now() - one.job.created_at > DOUBT_AFTER:
        _note_trail(one, {"line": None})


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
