"""Taking in jobs that the scheduler knows and tracking does not, such as those from a shell."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import islice

from sqlmodel import Session, col, select

from app.clusters.models import Connection
from app.jobs import search
from app.jobs.models import Job, Run, Source
from app.jobs.tracking.room import MOST_JOBS, Room
from app.jobs.tracking.tracked import SLACK, Tracked, index, is_about, load_tracked, waiting_in
from app.schedulers.reports import Report, State

MOST_AT_ONCE = 1000  # The others are taken in by the next rounds.
MOST_WITH_AN_ID = 16  # Each is compared with all reports of that id. Ids do not wrap so often.

_NEVER = datetime.max.replace(tzinfo=UTC)


def take_in(
    session: Session, connection: Connection, reports: Sequence[Report], room: Room
) -> list[tuple[Tracked, list[Report]]]:
    """New jobs, and finished ones of which there is news, each with the reports about it."""
    by_id = index(reports)
    ids = list(dict.fromkeys(report.scheduler_id for report in reports))[: 2 * MOST_JOBS]
    stored = defaultdict(list)
    known = select(Job).where(*Job.under(connection), col(Job.scheduler_id).in_(ids))
    for job in session.exec(known.order_by(col(Job.id).desc()).limit(4 * MOST_JOBS)):
        stored[job.scheduler_id].append(job)

    finished: list[tuple[Job, list[Report]]] = []
    strangers: list[list[Report]] = []
    for scheduler_id in ids:
        left, namesakes = by_id[scheduler_id], stored[scheduler_id][:MOST_WITH_AN_ID]
        for job in reversed(namesakes):
            own = [report for report in left if is_about(report, job)]
            left = [report for report in left if not is_about(report, job)]
            if own and not job.tracked:
                finished.append((job, own))
        strangers += islice(_by_job(left), MOST_WITH_AN_ID - len(namesakes))

    reopened = list(_reopen(session, finished, room))
    # What has ended is only passing through, and must not be lost to the usage figures.
    admitted = (own for own in strangers if _have_ended(own) or room.take(_size(own)))
    new = [
        (Tracked(_new_job(connection, own[0]), []), own) for own in islice(admitted, MOST_AT_ONCE)
    ]
    session.add_all(one.job for one, _ in new)
    session.flush()
    sources = [Source(job_id=one.job.id, script="", handover={}) for one, _ in new]
    session.add_all(sources)
    search.index(
        session, [(one.job, source) for (one, _), source in zip(new, sources, strict=True)]
    )
    return reopened + new


def _reopen(
    session: Session, finished: Sequence[tuple[Job, list[Report]]], room: Room
) -> Iterator[tuple[Tracked, list[Report]]]:
    passing = Room()
    for job, own in finished:
        if _is_news(session, own, job):
            size = max(sum(job.tasks.values()), len(_tasks_of_runs(session, job)))
            if (passing if _have_ended(own) else room).take(size):
                job.tracked = True
                yield load_tracked(session, [job.id])[0], own


def _size(reports: Sequence[Report]) -> int:
    return len(reports) + len(waiting_in(reports))


def _have_ended(reports: Sequence[Report]) -> bool:
    return all(report.ended_at for report in reports)


def _is_news(session: Session, reports: Sequence[Report], job: Job) -> bool:
    if any(
        not (job.state.final and report.ended_at)
        or report.submitted_at < (job.submitted_at or report.submitted_at)
        or report.ended_at > (job.ended_at or report.ended_at)
        for report in reports
    ):
        return True
    tasks = {report.task for report in reports if report.task is not None}
    return bool(tasks and tasks.difference(_tasks_of_runs(session, job)))


def _tasks_of_runs(session: Session, job: Job) -> Sequence[int]:
    return session.exec(select(Run.task).filter_by(job_id=job.id)).all()


def _by_job(reports: Sequence[Report]) -> Iterator[list[Report]]:
    """Reports with one id, divided where the id has gone to another job."""
    group: list[Report] = []
    over_by = _NEVER
    for report in sorted(reports, key=lambda report: report.submitted_at):
        if report.submitted_at - SLACK > over_by:
            yield group
            group = []
        end = report.ended_at or _NEVER
        over_by = max(over_by, end) if group else end
        group.append(report)
    if group:
        yield group


def _new_job(connection: Connection, first: Report) -> Job:
    return Job(
        owner_id=connection.person_id,
        cluster_id=connection.cluster_id,
        unix_user=connection.unix_user,
        created_at=first.submitted_at,
        from_shell=True,
        marker=first.marker or "",  # Another portal's.
        trail={},
        name=first.name or "job",
        stdout=None,
        stderr=None,
        scheduler_id=first.scheduler_id,
        state=State.PENDING,
    )
