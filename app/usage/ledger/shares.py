"""How much of an entry falls between two moments. Every figure comes from this one rule."""

import json
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from sqlmodel import Session

from app.usage.ledger.models import AMOUNTS, AtEnd, AtStart

# A run too short for the clock still has one second in which to be counted.
LAST_SECOND = "max(entry.start, entry.until - 1)"
LONGEST_REACH = "(SELECT max(reach) FROM entry)"


def share(amount: str, start: str, until: str) -> str:
    """SQL for the entries' sum of an amount. `start` and `until` are SQL too."""
    if amount in AtStart.model_fields:
        weight = f"entry.start >= {start}"
    elif amount in AtEnd.model_fields:
        weight = f"entry.until <= {until}"
    else:
        weight = f"min(entry.until, {until}) - max(entry.start, {start})"
    return f"sum(entry.{amount} * ({weight}))"


def shares(start: str, until: str, amounts: Sequence[str] = AMOUNTS) -> str:
    return ", ".join(share(amount, start, until) for amount in amounts)


def overlaps(start: str, until: str) -> str:
    """The condition that `share` takes for granted."""
    return f"entry.start < {until} AND {LAST_SECOND} >= {start}"


def found_between(start: str, until: str) -> str:
    """The same, with bounds by which a strand's index finds the entries."""
    bounds = f"entry.until BETWEEN {start} AND {until} + {LONGEST_REACH}"
    return f"{bounds} AND entry.job_start < {until} AND {overlaps(start, until)}"


def among(name: str) -> str:
    return f"IN (SELECT value FROM json_each(:{name}))"


def run_sql(session: Session, sql: str, **values: object) -> Sequence[Any]:
    """Lists travel as JSON, so that a statement is prepared once whatever their length."""
    parameters = {
        name: json.dumps(value) if isinstance(value, list) else value
        for name, value in values.items()
    }
    # The driver's plain tuples are several times quicker to sum than SQLAlchemy's rows.
    with closing(session.connection().connection.cursor()) as cursor:
        cursor.execute(sql, parameters)
        return cursor.fetchall()
