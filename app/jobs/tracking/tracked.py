"""A job with its runs, and which of the scheduler's reports are about it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta

from sqlmodel import Session, col, select

from app.jobs.models import NO_TASK, Job, Run
from app.schedulers.reports import Report
from app.spec.arrays import parse_tasks

# Ids wrap, so one without our marker counts only around the job's own time. This allows for the
# cluster's clock, and for the pause before a requeue.
SLACK = timedelta(hours=1)
Index = Mapping[str | None, list[Report]]


@dataclass
class Tracked:
    job: Job
    runs: list[Run]
    trail_grew: bool = False

    def latest_runs(self) -> dict[int, Run]:
        return {run.task: run for run in sorted(self.runs, key=lambda run: run.submitted_at)}

    def open_runs(self) -> list[Run]:
        return [run for run in self.runs if not run.is_over]

    def dropped_tasks(self) -> set[int]:
        return set(parse_tasks(self.job.dropped_tasks)).difference(run.task for run in self.runs)

    def ended_tasks(self) -> set[int]:
        ended = {task for task, run in self.latest_runs().items() if run.state.final}
        return ended | self.dropped_tasks()

    def unstarted_tasks(self) -> set[int]:
        tasks = set(parse_tasks(self.job.array) or [NO_TASK]) - {run.task for run in self.runs}
        return tasks.difference(parse_tasks(self.job.dropped_tasks))

    def own(self, reports: Index) -> list[Report]:
        candidates = reports.get(self.job.scheduler_id or self.job.marker, [])
        return [report for report in candidates if is_about(report, self.job)]

    def has_moved_on(self, queue: Index) -> bool:
        """Whether the queue has a new state for it. Arrays, which always do, are left out."""
        return not self.job.array and any(r.state is not self.job.state for r in self.own(queue))

    def has_gaps(self, queue: Index) -> bool:
        """Whether the queue leaves out a run that had not ended, or a task never seen."""
        reports = self.own(queue)
        listed = set(map(attempt_of, reports))
        if any((run.task, run.submitted_at) not in listed for run in self.open_runs()):
            return True
        return bool(self.unstarted_tasks() - {task for task, _ in listed} - waiting_in(reports))

    @property
    def has_record(self) -> bool:
        return bool(self.runs or self.job.dropped_tasks)

    @property
    def awaits_accounting(self) -> bool:
        """Only accounting knows what a run used, and how a job was submitted from a shell."""
        lacks_line = self.job.trail is not None and "line" not in self.job.trail
        return lacks_line or any(run.is_over and not run.accounted for run in self.runs)


def is_about(report: Report, job: Job) -> bool:
    """For a report that has the job's id or its marker."""
    if report.marker and job.marker:
        return report.marker == job.marker
    if not job.tracked and report.submitted_at > (job.ended_at or job.created_at) + SLACK:
        return False
    if not job.from_shell:
        return report.submitted_at >= (job.submitted_at or job.created_at - SLACK)
    return not report.ended_at or report.ended_at + SLACK >= job.created_at


def index(reports: Iterable[Report]) -> Index:
    """Reports by scheduler id, and also by marker."""
    found: dict[str | None, list[Report]] = defaultdict(list)
    for report in reports:
        for key in filter(None, (report.scheduler_id, report.marker)):
            found[key].append(report)
    return found


def attempt_of(report: Report) -> tuple[int, object]:
    return NO_TASK if report.task is None else report.task, report.submitted_at


def waiting_in(reports: Iterable[Report]) -> set[int]:
    return {task for report in reports for task in parse_tasks(report.task_range)}


def load_tracked(session: Session, job_ids: Sequence[int]) -> list[Tracked]:
    jobs = session.exec(select(Job).where(col(Job.id).in_(job_ids)))
    tracked = {job.id: Tracked(job, []) for job in jobs}
    for run in session.exec(select(Run).where(col(Run.job_id).in_(tracked))):
        tracked[run.job_id].runs.append(run)
    return list(tracked.values())
