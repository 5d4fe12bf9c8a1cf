"""Copying what reports say into jobs and their runs."""

from collections.abc import Mapping, Sequence
from dataclasses import fields

from sqlmodel import Session, func, insert, select

from app.db import now
from app.jobs.models import Run
from app.jobs.tracking.marks import Marks
from app.jobs.tracking.tracked import Tracked, attempt_of, waiting_in
from app.schedulers.reports import Report, State, Usage
from app.spec.arrays import MOST_TASKS, format_tasks, parse_tasks

News = Sequence[tuple[Tracked, list[Report]]]

_COPIED = [f.name for f in fields(Report) if f.name in Run.model_fields and f.name != "task"]


def absorb(session: Session, news: News, marks: Marks) -> None:
    """Of two reports about one run, the fresher must be the later."""
    attempts = []
    for one, reports in news:
        if reports:
            _identify(one, reports)
            # The others are waiting tasks, or what is left of them after a cancel.
            attempts.append((one, [r for r in reports if r.task is not None or not one.job.array]))
    _add_runs(session, attempts)
    for one, reports in attempts:
        _update_runs(one, reports, marks)


def _identify(one: Tracked, reports: list[Report]) -> None:
    job, first = one.job, min(reports, key=lambda report: report.submitted_at)
    submitted_at = min(job.submitted_at or first.submitted_at, first.submitted_at)
    job.revise(scheduler_id=first.scheduler_id, submitted_at=submitted_at)
    if job.from_shell:
        _learn_about(one, reports)


def _add_runs(session: Session, attempts: News) -> None:
    """With one statement, since making each `Run` takes several times as long as loading it."""
    rows = []
    for one, reports in attempts:
        known: set[tuple[int, object]] = {(run.task, run.submitted_at) for run in one.runs}
        for report in reports:
            if (key := attempt_of(report)) not in known:
                known.add(key)
                copied = {name: getattr(report, name) for name in _COPIED}
                rows.append({"job_id": one.job.id, "task": key[0], **copied})
    if rows:
        by_id = {one.job.id: one for one, _ in attempts}
        with session.no_autoflush:  # The jobs are about to change again.
            newest = session.exec(select(func.max(Run.id))).one() or 0
            session.connection().execute(insert(Run), rows)
            for run in session.exec(select(Run).where(Run.id > newest)):
                by_id[run.job_id].runs.append(run)


def _update_runs(one: Tracked, reports: list[Report], marks: Marks) -> None:
    job = one.job
    runs: dict[tuple[int, object], Run] = {(run.task, run.submitted_at): run for run in one.runs}
    for report in reports:
        _update(run := runs[attempt_of(report)], report)
        if report.usage and not run.accounted:
            record_usage(run, report.usage)
            run.accounted = True
        if job.results:
            run.results = marks.results(job, run.task) or run.results
        if run.state is State.FAILED:
            # Accounting drops 128 from exit codes, so the script's own record is the better one.
            run.exit_code = marks.exit_code(job, run.task) or run.exit_code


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
        note_trail(one, {name: said for name, said in vars(trail).items() if said is not None})
        if trail.stdout:
            job.revise(stdout=trail.stdout, stderr=trail.stderr)


def note_trail(one: Tracked, parts: Mapping[str, object]) -> None:
    if (trail := one.job.trail) is None:
        return
    news = {
        name: said
        for name, said in parts.items()
        if name not in trail or (said and not trail[name])
    }
    if news:
        one.job.trail, one.trail_grew = trail | news, True


def record_usage(run: Run, usage: Usage) -> None:
    run.cpu_seconds, run.measured_at = usage.cpu_seconds, run.ended_at or now()
    if usage.peak_memory and usage.peak_memory >= (run.peak_memory or 0):
        run.peak_memory, run.peak_is_estimate = usage.peak_memory, usage.peak_is_estimate
