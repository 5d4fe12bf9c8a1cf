"""Adding entries to the totals, and taking them out again."""

from typing import Any

from sqlmodel import Session

from app.spec.quantities import DAY
from app.usage.calendar import Calendar, Step
from app.usage.ledger.models import AMOUNTS
from app.usage.ledger.shares import overlaps, run_sql, share
from app.usage.spans import Span

LONGEST_TILE = 32 * DAY


def post(
    session: Session,
    calendar: Calendar,
    sign: int,
    which: str,
    values: dict[str, Any],
    since: int = 0,
) -> None:
    """Add some entries to the total of each tile that they touch, or take them out.

    Tiles that end before `since` are left as they are.
    """
    extent = f"SELECT min(start), max(until) + 1 FROM entry WHERE {which}"
    if (span := Span(*run_sql(session, extent, **values)[0])).start is None:
        return
    _lay_tiles(session, calendar, span)
    sums = ", ".join(f":sign * {share(name, 'tile.start', 'tile.until')}" for name in AMOUNTS)
    # Without the + in its grouping, SQLite reads every entry in order to save itself a sort.
    posting = f"""
        INSERT INTO total (strand_id, step, start, {", ".join(AMOUNTS)})
        SELECT entry.strand_id, tile.step, tile.start, {sums}
        FROM entry CROSS JOIN tile
        WHERE {which}
            AND tile.until BETWEEN max(entry.start, :since) AND entry.until + {LONGEST_TILE}
            AND {overlaps("tile.start", "tile.until")}
        GROUP BY +entry.strand_id, tile.step, tile.start
        ON CONFLICT (strand_id, step, start)
        DO UPDATE SET {", ".join(f"{name} = {name} + excluded.{name}" for name in AMOUNTS)}
    """
    run_sql(session, posting, sign=sign, since=since, **values)


def _lay_tiles(session: Session, calendar: Calendar, span: Span) -> None:
    """The tiles have no gaps, so only their ends can be short of the span."""
    ends = "SELECT until FROM tile WHERE step = 'day' ORDER BY until"
    first, last = run_sql(session, f"SELECT ({ends} LIMIT 1), ({ends} DESC LIMIT 1)")[0]
    missing = [Span(span.start, first - 1), Span(last, span.end)] if first else [span]
    tiles = [
        (step.value, *tile, calendar.zone.key)
        for gap in missing
        for step in Step
        for tile in calendar.steps(step, gap)
    ]
    if tiles:
        laying = "INSERT OR IGNORE INTO tile (step, start, until, zone) VALUES (?, ?, ?, ?)"
        session.connection().exec_driver_sql(laying, tiles)
