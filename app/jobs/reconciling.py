"""Bringing the stored jobs into line with what the scheduler said."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import timedelta

from sqlmodel import Session, col, select

from app.clusters.models import Connection
from app.db import now
from app.jobs.marks import Marks
from app.jobs.models import NO_TASK, Job, Run
from app.schedulers.reports import Report, State
from app.spec.arrays import format_tasks, parse_tasks

# Longer than sbatch and its receipt can take, and than accounting lags.
DOUBT_AFTER = timedelta(minutes=3)
GIVE_UP_AFTER = timedelta(days=1)
# An id without our marker is this job's only if it was issued about then, by the cluster's clock.
CLOCK_SKEW = timedelta(hours=1)

UNSURE = (
    "The connection broke while this job was being submitted, and the scheduler shows no trace "
    "of it. Batchdeck will not submit it again by itself."
)
MISSING = "The scheduler no longer lists this job, and has no record of how it ended."

_COPIED = [f.name for f in fields(Report) if f.name in Run.model_fields and f.name != "task"]
# The state of an array is the first of these that any of its tasks has.
_PRECEDENCE = [
    State(word)
    for word in (
        *("running", "suspended", "pending", "held", "unknown"),
        *("out_of_memory", "timeout", "failed", "cancelled", "completed"),
    )
]


@dataclass
class Answers:
    queue: Sequence[Report]
    history: Sequence[Report] = ()
    looked_up: frozenset[int] = frozenset()  # The jobs that `history` was asked about.
    marks: Marks = field(default_factory=Marks)


@dataclass
class Tracked:
    job: Job
    runs: list[Run]

    def latest_runs(self) -> dict[int, Run]:
        return {run.task: run for run in sorted(self.runs, key=lambda run: run.submitted_at)}

    def open_runs(self) -> list[Run]:
        return [run for run in self.runs if not run.state.final and not run.ended_at]

    def tasks_without_runs(self) -> set[int]:
        return set(parse_tasks(self.job.array) or [NO_TASK]) - {run.task for run in self.runs}

    def own(self, reports: Mapping[str | None, list[Report]]) -> list[Report]:
        job = self.job
        if not job.scheduler_id:
            return reports.get(job.marker, [])
        first = job.submitted_at or job.created_at - CLOCK_SKEW
        return [
            report
            for report in reports.get(job.scheduler_id, [])
            if report.marker == job.marker or (not report.marker and report.submitted_at >= first)
        ]

    def has_gaps(self, queue: Mapping[str | None, list[Report]]) -> bool:
        """Whether the queue leaves out a run that had not ended, or a task never seen."""
        reports = self.own(queue)
        listed = {(_task(report), report.submitted_at) for report in reports}
        if any((run.task, run.submitted_at) not in listed for run in self.open_runs()):
            return True
        return bool(self.tasks_without_runs() - {task for task, _ in listed} - _waiting(reports))


def index(reports: Iterable[Report]) -> dict[str | None, list[Report]]:
    """Reports by scheduler id, and also by marker."""
    found = defaultdict(list)
    for report in reports:
        for key in (report.scheduler_id, report.marker):
            found[key].append(report)
    return found


def load_tracked(session: Session, connection: Connection) -> list[Tracked]:
    wanted = (
        Job.tracked == True,  # noqa: E712  (SQLite uses the index only for a comparison)
        Job.owner_id == connection.person_id,
        Job.cluster_id == connection.cluster_id,
        Job.unix_user == connection.unix_user,
    )
    tracked = {job.id: Tracked(job, []) for job in session.exec(select(Job).where(*wanted))}
    for run in session.exec(select(Run).join(Job).where(*wanted, col(Job.id).in_(tracked))):
        tracked[run.job_id].runs.append(run)
    return list(tracked.values())


def reconcile(
    session: Session, connection: Connection, asked_about: set[int], answers: Answers
) -> list[Tracked]:
    """Jobs that were not `asked_about` are newer than the answers, whose silence means nothing."""
    queue, history = index(answers.queue), index(answers.history)
    tracked = load_tracked(session, connection)
    for one in tracked:
        current, past = one.own(queue), one.own(history)
        if current or past:
            _absorb(one, current, past, answers.marks)
            session.add_all(one.runs)
        if one.job.id in asked_about:
            _mind_gaps(one, queue, has_history=bool(past), asked=one.job.id in answers.looked_up)
            session.add_all(one.runs)
        if one.runs or current:
            _sum_up(one, current)
    return tracked


def _absorb(one: Tracked, current: list[Report], past: list[Report], marks: Marks) -> None:
    job = one.job
    first = min([*current, *past], key=lambda report: report.submitted_at)
    job.scheduler_id = first.scheduler_id
    job.submitted_at = min(job.submitted_at or first.submitted_at, first.submitted_at)

    runs = {(run.task, run.submitted_at): run for run in one.runs}
    for report in (*past, *current):  # The queue is fresher, so it has the last word.
        if job.array and report.task is None:
            continue  # Waiting tasks, or what is left of them after a cancel.
        key = (_task(report), report.submitted_at)
        if not (run := runs.get(key)):
            copied = {name: getattr(report, name) for name in _COPIED}
            runs[key] = run = Run(job_id=job.id, task=key[0], **copied)
            one.runs.append(run)
        elif run.state.final and not report.state.final:
            continue
        for name in _COPIED:
            if getattr(run, name) != getattr(report, name):
                setattr(run, name, getattr(report, name))
        if job.results:
            run.results = marks.results(job, run.task) or run.results
        if run.state is State.FAILED:
            # Accounting drops 128 from exit codes, so the script's own record is the better one.
            run.exit_code = marks.exit_code(job, run.task) or run.exit_code


def _mind_gaps(
    one: Tracked, queue: Mapping[str | None, list[Report]], *, has_history: bool, asked: bool
) -> None:
    job, current = one.job, one.own(queue)
    if has_history and job.array and job.submitted_at:
        # A task that was cancelled while it waited leaves no row anywhere.
        one.runs += [
            Run(
                job_id=job.id,
                task=task,
                submitted_at=job.submitted_at,
                state=State.CANCELLED,
                scheduler_state="",
            )
            for task in one.tasks_without_runs() - _waiting(current)
        ]
    if not one.has_gaps(queue):
        job.missing_since = None
        return

    job.missing_since = job.missing_since or now()
    if asked and now() - job.missing_since > DOUBT_AFTER:
        listed = {(_task(report), report.submitted_at) for report in current}
        for run in one.open_runs():
            if (run.task, run.submitted_at) not in listed:
                run.state, run.reason = State.UNKNOWN, MISSING
        if not one.runs and not current:
            job.set_state(State.UNKNOWN, MISSING if job.scheduler_id else UNSURE)
        job.tracked = bool(current) or now() - job.missing_since < GIVE_UP_AFTER


def _sum_up(one: Tracked, current: list[Report]) -> None:
    job, latest = one.job, one.latest_runs()
    unseen = one.tasks_without_runs()
    counts = Counter(run.state for run in latest.values())
    examples: dict[State, Run | Report] = {run.state: run for run in latest.values()}
    waiting: set[int] = set()
    for report in current:
        if tasks := unseen.intersection(parse_tasks(report.task_range)) - waiting:
            waiting |= tasks
            counts[report.state] += len(tasks)
            examples.setdefault(report.state, report)
    if unaccounted := len(unseen - waiting):
        in_doubt = job.missing_since and now() - job.missing_since > DOUBT_AFTER
        counts[State.UNKNOWN if in_doubt else State.PENDING] += unaccounted

    job.state = next(state for state in _PRECEDENCE if counts[state])
    job.tasks = {state.value: counts[state] for state in _PRECEDENCE if counts[state]}
    job.waiting_tasks = format_tasks(waiting) or None
    example = examples.get(job.state)
    job.scheduler_state = example.scheduler_state if example else None
    job.reason = example.reason if example else None
    job.exit_code = example.exit_code if example else None
    job.started_at = min((r.started_at for r in latest.values() if r.started_at), default=None)
    if job.state.final:
        job.ended_at = max((run.ended_at for run in one.runs if run.ended_at), default=now())
        job.tracked = False


def _task(report: Report) -> int:
    return NO_TASK if report.task is None else report.task


def _waiting(reports: Iterable[Report]) -> set[int]:
    return {task for report in reports for task in parse_tasks(report.task_range)}
