"""The jobs behind a figure."""

from typing import NamedTuple

from sqlmodel import Session

from app.usage.freshness import STALE_AFTER
from app.usage.ledger.shares import among, found_between, overlaps, run_sql, share, shares
from app.usage.ledger.summing import Cell, Windows
from app.usage.spans import Span, clipped

_EDGES = "shown.start", "shown.until"
# The limit keeps SQLite from reading the JSON again for every entry.
_SHOWN = """
    WITH shown (strand_id, start, until) AS (
        SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]'), json_extract(value, '$[2]')
        FROM json_each(:shown) LIMIT -1 OFFSET 0
    )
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
    ranking = f"""
        {_SHOWN} SELECT job_id, seen, {share(amount, *_EDGES) if amount else "job_start"} AS size
        FROM shown CROSS JOIN entry USING (strand_id)
        WHERE {found_between(*_EDGES)} AND entry.{amount or "runs"} > 0
        GROUP BY job_id, seen HAVING size > 0 {still_running if running_at else ""}
        ORDER BY size DESC, job_id DESC LIMIT :limit OFFSET :offset
    """
    recently = running_at and running_at - STALE_AFTER
    ranked = run_sql(session, ranking, shown=shown, recently=recently, limit=limit, offset=offset)
    # Summing every amount only for these keeps a year's list several times quicker.
    summing = f"""
        {_SHOWN} SELECT job_id, seen, job_start, strand_id, {shares(*_EDGES)}
        FROM entry CROSS JOIN shown USING (strand_id)
        WHERE job_id {among("jobs")} AND {overlaps(*_EDGES)} GROUP BY job_id, seen
    """
    rows = run_sql(session, summing, shown=shown, jobs=[row[0] for row in ranked])
    summed = {row[:2]: Item(row[0], bool(row[1]), row[2], row[3:]) for row in rows}
    return [summed[row[:2]] for row in ranked if row[:2] in summed]
