"""The jobs behind a figure."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sqlmodel import Session

from app.usage.freshness import STALE_AFTER
from app.usage.ledger.shares import among, found_between, overlaps, run_sql, share, shares
from app.usage.ledger.summing import Cell, Windows
from app.usage.spans import Span, clipped

SHORTLISTS = (300, 5000)  # Each is tried in turn, before all jobs are ranked.

# For each amount, a column of a job's first entry that its part of no period can exceed.
_CEILINGS: dict[str | None, str] = {
    None: "job_start",
    "gpu": "job_gpu",
    "idle_gpu": "job_gpu",
    "failed_gpu": "job_gpu",
    "cpu": "job_cpu",
    "failed_cpu": "job_cpu",
    "ram": "job_ram",
    "spare_ram": "job_ram",
}
_EDGES = "shown.start", "shown.until"
# The limit keeps SQLite from reading the JSON again for every entry.
_SHOWN = """
    WITH shown (strand_id, start, until) AS (
        SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]'), json_extract(value, '$[2]')
        FROM json_each(:shown) LIMIT -1 OFFSET 0
    )
"""
# A plain join would go through all of `shown` for each entry, whereas IN makes itself an index.
_OF_JOBS = f"""
    entry CROSS JOIN (SELECT DISTINCT start, until FROM shown) AS shown
    WHERE job_id {among("jobs")} AND {overlaps(*_EDGES)}
        AND (+strand_id, +shown.start, +shown.until) IN (SELECT * FROM shown)
"""


class Item(NamedTuple):
    job_id: int
    seen: bool
    start: int
    cell: Cell  # What it adds to the period.


def items(
    session: Session,
    windows: Windows,
    span: Span,
    amount: str | None,
    running_at: int | None,
    offset: int,
    limit: int,
) -> list[Item]:
    """Those that add to an amount, the largest first. With no amount, all, the newest first."""
    shown = [
        (strand_id, *part)
        for spans, strand_ids in windows.items()
        for part in clipped(spans, span)
        for strand_id in strand_ids
    ]
    still_running = "AND max(is_open AND entry.until >= :recently)"
    recently = running_at and running_at - STALE_AFTER
    values = {"shown": shown, "recently": recently, "limit": limit, "offset": offset}

    def rank(jobs: list[int] | None) -> Sequence[Any]:
        entries = f"shown CROSS JOIN entry USING (strand_id) WHERE {found_between(*_EDGES)}"
        size = share(amount, *_EDGES) if amount else "job_start"
        ranking = f"""
            {_SHOWN} SELECT job_id, seen, {size} AS size
            FROM {entries if jobs is None else _OF_JOBS} AND entry.{amount or "runs"} > 0
            GROUP BY job_id, seen HAVING size > 0 {still_running if running_at else ""}
            ORDER BY size DESC, job_id DESC LIMIT :limit OFFSET :offset
        """
        return run_sql(session, ranking, jobs=jobs, **values)

    def leaders() -> Sequence[Any]:
        for jobs, others_at_most in _shortlists(session, amount, span):
            if len(found := rank(jobs)) == limit and found[-1][2] > others_at_most:
                return found
        return rank(None)

    ranked = rank(_open_jobs(session)) if running_at else leaders()
    # Summing every amount only for these keeps a year's list several times quicker.
    summing = f"""
        {_SHOWN} SELECT job_id, seen, job_start, strand_id, {shares(*_EDGES)}
        FROM {_OF_JOBS} GROUP BY job_id, seen
    """
    rows = run_sql(session, summing, shown=shown, jobs=[row[0] for row in ranked])
    summed = {row[:2]: Item(row[0], bool(row[1]), row[2], row[3:]) for row in rows}
    return [summed[row[:2]] for row in ranked if row[:2] in summed]


def _shortlists(
    session: Session, amount: str | None, span: Span
) -> Iterator[tuple[list[int], int]]:
    """The jobs likeliest to lead a long list, and a size that no other exceeds."""
    if not (ceiling := _CEILINGS.get(amount)):
        return
    begun = "" if amount else "WHERE jobs AND job_start < :until"
    largest = f"SELECT job_id, {ceiling} FROM entry {begun} ORDER BY {ceiling} DESC LIMIT :most"
    for length in SHORTLISTS:
        if len(rows := run_sql(session, largest, until=span.end, most=length)) < length:
            return
        # Running jobs have grown since their ceilings were written.
        yield [row[0] for row in rows] + _open_jobs(session), rows[-1][1]


def _open_jobs(session: Session) -> list[int]:
    rows = run_sql(session, "SELECT DISTINCT +job_id FROM entry WHERE is_open = 1")
    return [job_id for (job_id,) in rows]
