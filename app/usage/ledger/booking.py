"""Keeping the ledger in line with the runs. A job's old entries come out, and new ones go in."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlmodel import Session, col, delete, func, insert, select

from app.jobs.models import Job, Run
from app.spec.quantities import DAY
from app.usage import freshness
from app.usage.calendar import Calendar
from app.usage.ledger.entries import entries_of
from app.usage.ledger.models import UNKNOWN_MODEL, Entry, Strand, Tile, Total, Unbooked
from app.usage.ledger.posting import post
from app.usage.ledger.shares import among, run_sql
from app.usage.models import SeenJob, SeenRun, Watch

RUNS_PER_BOOKING = 200

_OF_JOBS = f"entry.seen = :seen AND entry.job_id {among('jobs')}"
_AMONG = f"entry.id {among('entries')}"


class _Origin(NamedTuple):
    """What a job gives to the strands of its runs."""

    person_id: int | None
    watch_id: int | None
    cluster_id: int
    login: str
    project: str = ""
    template: str = ""


_Booked = tuple[int, _Origin, list[Run], datetime | None]


def backlog(session: Session) -> int:
    return session.exec(select(func.count()).select_from(Unbooked)).one()


def start_over_in(session: Session, calendar: Calendar) -> None:
    """Have everything booked again, if the totals are those of another time zone."""
    if session.exec(select(Tile.zone).limit(1)).first() in (None, calendar.zone.key):
        return
    run_sql(session, "INSERT OR IGNORE INTO unbooked (job_id, seen) SELECT job_id, seen FROM entry")
    for table in (Entry, Total, Tile):
        session.exec(delete(table))


def book(session: Session, calendar: Calendar, limit: int = RUNS_PER_BOOKING) -> list[int] | None:
    """Book some of the jobs that have changed, the newest first.

    Returns who reported each run, or None if there was nothing to book.
    """
    seen, job_ids = _next_jobs(session, limit)
    if not job_ids:
        return None
    batch = {"seen": seen, "jobs": job_ids}
    post(session, calendar, -1, _OF_JOBS, batch)
    run_sql(session, f"DELETE FROM entry WHERE {_OF_JOBS}", **batch)
    jobs = _seen_jobs(session, job_ids) if seen else _own_jobs(session, job_ids)
    if entries := [entry | {"seen": seen} for entry in _entries(session, jobs)]:
        session.connection().execute(insert(Entry), entries)
    post(session, calendar, 1, _OF_JOBS, batch)
    run_sql(session, f"DELETE FROM unbooked AS entry WHERE {_OF_JOBS}", **batch)
    return _reporters(session, _OF_JOBS, batch)


def lagging(session: Session, now: int) -> dict[tuple[int, int], list[int]]:
    """The open entries that have run on: up to when, and from which day their totals change."""
    known_until = freshness.known_until(session, now)
    query = select(Entry.id, Entry.until, Strand).join(Strand, col(Strand.id) == Entry.strand_id)
    found = defaultdict(list)
    for entry_id, until, strand in session.exec(query.where(col(Entry.is_open).is_(True))):
        if (known := known_until.get(freshness.source_of(strand), until)) != until:
            found[known, min(known, until) // DAY * DAY].append(entry_id)
    return found


def run_on(session: Session, calendar: Calendar, now: int) -> list[int]:
    """Count running jobs up to now, or up to when their cluster last spoke of them.

    Returns who reported each.
    """
    move = "until = max(start, :until), reach = max(start, :until) - job_start"
    reporters = []
    for (until, since), entry_ids in lagging(session, now).items():
        batch = {"entries": entry_ids}
        post(session, calendar, -1, _AMONG, batch, since)
        run_sql(session, f"UPDATE entry SET {move} WHERE {_AMONG}", until=until, **batch)
        post(session, calendar, 1, _AMONG, batch, since)
        reporters += _reporters(session, _AMONG, batch)
    return reporters


def _next_jobs(session: Session, limit: int) -> tuple[bool, list[int]]:
    """Members' own go first. An array is never split, so it may exceed the limit."""
    for seen, runs in ((False, Run), (True, SeenRun)):
        size = select(func.count()).where(runs.job_id == Unbooked.job_id).scalar_subquery()
        query = select(Unbooked.job_id, size).where(Unbooked.seen == seen)
        job_ids, room = [], limit
        for job_id, count in session.exec(query.order_by(col(Unbooked.job_id).desc()).limit(limit)):
            if room > 0:
                job_ids.append(job_id)
                room -= count
        if job_ids:
            return seen, job_ids
    return False, []


def _reporters(session: Session, which: str, values: dict[str, Any]) -> list[int]:
    """For each of some entries, the member whose link it came over."""
    query = f"""
        SELECT coalesce(strand.person_id, watch.reader_id)
        FROM entry CROSS JOIN strand ON strand.id = entry.strand_id
        LEFT JOIN watch ON watch.id = strand.watch_id WHERE {which}
    """
    return [person_id for (person_id,) in run_sql(session, query, **values) if person_id]


def _own_jobs(session: Session, job_ids: Sequence[int]) -> Iterator[_Booked]:
    runs = defaultdict(list)
    for run in session.exec(select(Run).where(col(Run.job_id).in_(job_ids))):
        runs[run.job_id].append(run)
    for job in session.exec(select(Job).where(col(Job.id).in_(job_ids))):
        labels = job.project or "", job.template_name or ""
        origin = _Origin(job.owner_id, None, job.cluster_id, job.unix_user, *labels)
        yield job.id, origin, runs[job.id], job.missing_since


def _seen_jobs(session: Session, job_ids: Sequence[int]) -> Iterator[_Booked]:
    runs = defaultdict(list)
    for seen in session.exec(select(SeenRun).where(col(SeenRun.job_id).in_(job_ids))):
        runs[seen.job_id].append(Run(**seen.model_dump(), measured_at=seen.ended_at))
    query = select(SeenJob, Watch.cluster_id).join(Watch).where(col(SeenJob.id).in_(job_ids))
    for job, cluster_id in session.exec(query):
        latest = {run.task: run for run in sorted(runs[job.id], key=lambda run: run.submitted_at)}
        for run in runs[job.id]:
            run.superseded = run is not latest[run.task]
        yield job.id, _Origin(None, job.watch_id, cluster_id, job.unix_user), runs[job.id], None


def _entries(session: Session, jobs: Iterator[_Booked]) -> Iterator[dict[str, int]]:
    strands: dict[tuple[_Origin, str, str], int] = {}
    for job_id, origin, runs, lost_at in list(jobs):
        for run, entry in entries_of(runs, lost_at):
            model = (run.gpu_model or UNKNOWN_MODEL) if run.gpus else ""
            if (key := (origin, run.account or "", model)) not in strands:
                strands[key] = _strand_id(session, *key)
            yield entry | {"job_id": job_id, "strand_id": strands[key]}


def _strand_id(session: Session, origin: _Origin, account: str, gpu_model: str) -> int:
    traits = {**origin._asdict(), "account": account, "gpu_model": gpu_model}
    same = " AND ".join(f"{name} IS :{name}" for name in traits)
    if found := run_sql(session, f"SELECT id FROM strand WHERE {same}", **traits):
        return int(found[0][0])
    session.add(strand := Strand(**traits))
    session.flush()
    return strand.id
