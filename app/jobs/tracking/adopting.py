"""Taking in jobs that the scheduler knows and tracking does not, such as those from a shell."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from sqlmodel import Session, col, select

from app.clusters.models import Connection
from app.jobs import search
from app.jobs.models import Job, Run, Source
from app.jobs.tracking.tracked import SLACK, Tracked, followed_under, index, is_about, waiting_in
from app.schedulers.reports import Report, State
from app.spec.arrays import MOST_TASKS, parse_tasks

# What an account says decides how much is followed. Others are taken in later, or once they end.
MOST_AT_ONCE = 1000
MOST_FOLLOWED = 10_000


def take_in(
    session: Session, connection: Connection, reports: Sequence[Report]
) -> list[tuple[Tracked, list[Report]]]:
    """New jobs, and finished ones of which there is news, each with the reports about it."""
    by_id = index(reports)
    ids = list(dict.fromkeys(report.scheduler_id for report in reports))[: 2 * MOST_FOLLOWED]
    stored = defaultdict(list)
    known = select(Job).where(*Job.under(connection), col(Job.scheduler_id).in_(ids))
    for job in session.exec(known):
        stored[job.scheduler_id].append(job)

    reopened = []
    strangers: list[list[Report]] = []
    for scheduler_id in ids:
        left = by_id[scheduler_id]
        for job in stored[scheduler_id]:
            own = [report for report in left if is_about(report, job)]
            left = [report for report in left if not is_about(report, job)]
            if not job.tracked and _is_news(own, job):
                runs = session.exec(select(Run).filter_by(job_id=job.id))
                job.tracked = True
                reopened.append((Tracked(job, list(runs)), own))
        strangers += _by_job(left)

    admitted = islice(_with_room(session, connection, strangers), MOST_AT_ONCE)
    new = [(Tracked(_new_job(connection, own[0]), []), own) for own in admitted]
    session.add_all(one.job for one, _ in new)
    session.flush()
    sources = [Source(job_id=one.job.id, script="", handover={}) for one, _ in new]
    session.add_all(sources)
    search.index(
        session, [(one.job, source) for (one, _), source in zip(new, sources, strict=True)]
    )
    return reopened + new


def _with_room(
    session: Session, connection: Connection, jobs: Sequence[list[Report]]
) -> Iterator[list[Report]]:
    yield from (own for own in jobs if _have_ended(own))
    if active := [own for own in jobs if not _have_ended(own)]:
        counts = session.exec(select(Job.tasks).where(*followed_under(connection))).all()
        tasks = sum(sum(by_state.values()) for by_state in counts)
        for own in active[: max(MOST_FOLLOWED - len(counts), 0)]:
            if tasks > MOST_TASKS:
                return
            tasks += len(own) + len(waiting_in(own))
            yield own


def _have_ended(reports: Sequence[Report]) -> bool:
    return all(report.ended_at for report in reports)


def _is_news(reports: Sequence[Report], job: Job) -> bool:
    tasks = {None, *parse_tasks(job.array)}
    return any(
        not (job.state.final and report.ended_at)
        or report.task not in tasks
        or report.submitted_at < (job.submitted_at or report.submitted_at)
        or report.ended_at > (job.ended_at or report.ended_at)
        for report in reports
    )


def _by_job(reports: Sequence[Report]) -> Iterator[list[Report]]:
    """Reports with one id, divided where the id has gone to another job."""
    group: list[Report] = []
    for report in sorted(reports, key=lambda report: report.submitted_at):
        if group and all(r.ended_at and r.ended_at + SLACK < report.submitted_at for r in group):
            yield group
            group = []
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
