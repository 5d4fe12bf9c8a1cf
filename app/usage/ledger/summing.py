"""Reading sums from the ledger: whole days, weeks and months from totals, the rest from entries."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from sqlmodel import Session

from app.usage.calendar import Calendar, Step
from app.usage.ledger.models import AMOUNTS
from app.usage.ledger.shares import LONGEST_REACH, among, found_between, overlaps, run_sql, shares
from app.usage.spans import Span, Spans, clipped, covers

Windows = Mapping[Spans, list[int]]  # Strands, by the times at which they count.
Cell = Sequence[int]  # A key, and then amounts. Several cells may have the same key.

_EDGES = ":start", ":until"
_OF_STRANDS = f"strand.id {among('strands')}"
# The limit keeps SQLite from reading the JSON again for every strand.
_PIECES = """
    WITH piece (part, step, start, until) AS (
        SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]'),
            json_extract(value, '$[2]'), json_extract(value, '$[3]')
        FROM json_each(:pieces) LIMIT -1 OFFSET 0
    )
"""


def by_strand(session: Session, calendar: Calendar, windows: Windows, span: Span) -> list[Cell]:
    """Each cell's key is a strand's id."""
    return list(_cells(session, calendar, windows, [span], AMOUNTS, is_by_strand=True))


def by_part(
    session: Session,
    calendar: Calendar,
    windows: Windows,
    parts: Sequence[Span],
    amounts: Sequence[str] = AMOUNTS,
) -> list[Cell]:
    """Each cell's key is the position of one of the parts of a period."""
    return list(_cells(session, calendar, windows, parts, amounts, is_by_strand=False))


def _cells(
    session: Session,
    calendar: Calendar,
    windows: Windows,
    parts: Sequence[Span],
    amounts: Sequence[str],
    *,
    is_by_strand: bool,
) -> Iterator[Cell]:
    piece_key, entry_key = ("strand.id", "strand.id") if is_by_strand else ("piece.part", ":part")
    from_totals = f"""
        {_PIECES} SELECT {piece_key}, {", ".join(f"sum({name})" for name in amounts)}
        FROM strand CROSS JOIN piece CROSS JOIN total ON strand_id = strand.id
        WHERE {_OF_STRANDS} AND total.step = piece.step
            AND total.start >= piece.start AND total.start < piece.until
        GROUP BY 1
    """
    entries = f"strand CROSS JOIN entry ON strand_id = strand.id WHERE {_OF_STRANDS}"
    from_entries = f"""
        SELECT {entry_key}, {shares(*_EDGES, amounts)}
        FROM {entries} AND {found_between(*_EDGES)} GROUP BY 1
    """
    # Jobs that began earlier count in the first part, and in the strand that ran first.
    carried_in = f"""
        SELECT key, {", ".join("count(*)" if name == "jobs" else "0" for name in amounts)} FROM (
            SELECT {entry_key} AS key, min(start) FROM {entries} AND {overlaps(*_EDGES)}
                AND job_start < :start AND until BETWEEN :start AND :start + {LONGEST_REACH}
            GROUP BY job_id, seen
        ) GROUP BY 1
    """

    for spans, strands in windows.items():
        pieces = [
            (part, step, *tile)
            for part, whole in enumerate(parts)
            for span in clipped(spans, whole)
            for step, tile in _tiling(calendar, span)
        ]
        if tiled := [piece for piece in pieces if piece[1]]:
            yield from run_sql(session, from_totals, strands=strands, pieces=tiled)
        for part, _, start, until in (piece for piece in pieces if not piece[1]):
            values = {"strands": strands, "part": part, "start": start, "until": until}
            yield from run_sql(session, from_entries, **values)
    if parts and "jobs" in amounts:
        start, until = parts[0].start, parts[-1].end
        strands = [one for spans, ids in windows.items() if covers(spans, start) for one in ids]
        yield from run_sql(session, carried_in, strands=strands, part=0, start=start, until=until)


@lru_cache(maxsize=2048)  # A chart asks for the same parts once for each of its series.
def _tiling(calendar: Calendar, span: Span) -> Sequence[tuple[Step | None, Span]]:
    return tuple(calendar.tiling(span))
