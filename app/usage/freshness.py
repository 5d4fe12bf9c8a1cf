"""How far in time each source of records can be trusted: a member's connection, or a watch."""

from collections.abc import Iterable
from datetime import datetime
from typing import cast

import sqlalchemy
from sqlmodel import Session, col, insert, select

from app.clusters.models import Connection
from app.usage.ledger.models import Strand
from app.usage.models import FormerConnection, Watch
from app.usage.spans import ALWAYS, Span, stamp

STALE_AFTER = 3600  # Twice the longest pause between two questions to a cluster.

Source = tuple[int | None, int, str] | int  # A person, cluster and login, or the id of a watch.

_CONNECTIONS = sqlalchemy.select(
    *map(col, (Connection.person_id, Connection.cluster_id, Connection.unix_user)),
    *map(col, (Connection.history_from, Connection.checked_at)),
)


def source_of(strand: Strand) -> Source:
    return strand.watch_id or (strand.person_id, strand.cluster_id, strand.login)


def last_heard(holder: Connection | Watch) -> datetime | None:
    return holder.history_until if isinstance(holder, Watch) else holder.checked_at


def is_stale(holder: Connection | Watch, now: int) -> bool:
    return not (heard := last_heard(holder)) or now - stamp(heard) > STALE_AFTER


def coverage(session: Session, now: int) -> dict[Source, Span]:
    """The time of which each source knows every job. A fresh one's has no end."""
    # Plain rows of the fields used here, since a model for every member would slow each report.
    connections = cast("Iterable[Connection]", session.connection().execute(_CONNECTIONS))
    holders: dict[Source, Connection | Watch] = {
        (one.person_id, one.cluster_id, one.unix_user): one for one in connections
    }
    holders |= {watch.id: watch for watch in session.exec(select(Watch))}
    former: dict[Source, Span] = {
        (one.person_id, one.cluster_id, one.login): Span(
            stamp(one.history_from), stamp(one.checked_at)
        )
        for one in session.exec(select(FormerConnection))
    }
    return former | {
        source: Span(
            stamp(holder.history_from or heard),
            stamp(heard) if is_stale(holder, now) else ALWAYS.end,
        )
        for source, holder in holders.items()
        if (heard := last_heard(holder))
    }


def known_until(session: Session, now: int) -> dict[Source, int]:
    """Up to when each source's running jobs are taken to have run."""
    return {source: min(span.end, now) for source, span in coverage(session, now).items()}


@sqlalchemy.event.listens_for(Connection, "before_delete")
def _remember(_: object, database: sqlalchemy.Connection, leaving: Connection) -> None:
    """Runs do not say when they were last seen running. Only their connection does."""
    if leaving.checked_at and leaving.unix_user:
        former = FormerConnection(
            person_id=leaving.person_id,
            cluster_id=leaving.cluster_id,
            login=leaving.unix_user,
            history_from=leaving.history_from or leaving.checked_at,
            checked_at=leaving.checked_at,
        )
        database.execute(insert(FormerConnection).prefix_with("OR REPLACE"), former.model_dump())
