"""Fetching a member's past from accounting: as far back as the lab wants, then what is new."""

import asyncio
import itertools
import time
from datetime import datetime, timedelta

from sqlmodel import Session

from app.clusters.models import Connection
from app.db import Database, now
from app.jobs.tracking import reconciling
from app.jobs.tracking.asking import Round
from app.remote.errors import RemoteError
from app.schedulers.reports import Report

EVERY = timedelta(minutes=10)
OVERLAP = timedelta(minutes=10)  # Accounting lags.
QUEUE_FORGETS_AFTER = timedelta(minutes=4)
SHORTEST_STRETCH = timedelta(hours=1)
JOBS_PER_WRITE = 100

Stretch = tuple[datetime, datetime]


class Past:
    def __init__(self, db: Database, days: int) -> None:
        self._db = db
        self._depth = timedelta(days=days)
        self._longest = max(self._depth, timedelta(days=1))
        self._not_before = now()

    def next_stretch(self, connection: Connection) -> Stretch | None:
        first, last = connection.history_from, connection.history_until
        if now() < self._not_before:
            return None
        if not first or not last:
            return now() - min(self._depth, self._longest), now()
        unwatched = now() - (connection.checked_at or last) > QUEUE_FORGETS_AFTER
        if now() - last > EVERY or unwatched:
            return last - OVERLAP, min(last + self._longest, now())
        if first > (horizon := connection.created_at - self._depth) + EVERY:
            return max(first - self._longest, horizon), first
        return None

    async def fetch(self, asking: Round, since: datetime, until: datetime) -> None:
        connection = asking.connection
        try:
            reports = await asking.ask(asking.scheduler.between(asking.target, since, until))
        except RemoteError as error:
            problem = None if asking.means_no_accounting(error) else error.message[:300]
            # Sites limit the span of one question, and we the size of its answer.
            if problem and until - since > 2 * SHORTEST_STRETCH:
                self._longest = (until - since) / 2
            else:
                self._not_before = now() + EVERY
            await self._db.write(_record_failure, connection.id, problem)
            return
        if until - since >= self._longest:
            self._longest *= 1.25
        await self._store(connection, reports, since)
        await self._db.write(_record_stretch, connection.id, since, until)

    async def _store(self, connection: Connection, reports: list[Report], since: datetime) -> None:
        reports.sort(key=lambda report: int(report.scheduler_id), reverse=True)
        jobs = (list(own) for _, own in itertools.groupby(reports, lambda r: r.scheduler_id))
        while batch := [r for own in itertools.islice(jobs, JOBS_PER_WRITE) for r in own]:
            began = time.monotonic()
            await self._db.write(reconciling.absorb_past, connection, batch, since)
            await asyncio.sleep(time.monotonic() - began)  # Pages get half of the time.


def _record_stretch(session: Session, connection_id: int, since: datetime, until: datetime) -> None:
    if connection := session.get(Connection, connection_id):
        connection.history_from = min(connection.history_from or since, since)
        connection.history_until = max(connection.history_until or until, until)
        connection.has_accounting, connection.history_problem = True, None


def _record_failure(session: Session, connection_id: int, problem: str | None) -> None:
    if connection := session.get(Connection, connection_id):
        connection.has_accounting, connection.history_problem = problem is not None, problem
