"""Fetching a member's past from accounting: as far back as the lab wants, then what is new."""

import asyncio
import itertools
import logging
from collections.abc import Awaitable, Iterable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from sqlmodel import Session

from app.clusters.models import Connection
from app.db import Database, now
from app.jobs.intake import Share
from app.jobs.tracking import reconciling
from app.jobs.tracking.asking import Round
from app.remote.errors import RemoteError
from app.schedulers.reports import Report
from app.web.traffic import Traffic

log = logging.getLogger(__name__)

EVERY = timedelta(minutes=10)
OVERLAP = timedelta(minutes=10)  # Accounting lags.
QUEUE_FORGETS_AFTER = timedelta(minutes=4)
SHORTEST_STRETCH = timedelta(hours=1)
JOBS_PER_WRITE = 25
STORING_PATIENCE = 1.0

Stretch = tuple[datetime, datetime]


class Past:
    def __init__(self, db: Database, share: Share, traffic: Traffic, days: int) -> None:
        self._db = db
        self._share = share
        self._traffic = traffic
        self._depth = timedelta(days=days)
        self._longest = max(self._depth, timedelta(days=1))
        self._not_before = now()
        self._waiting: list[tuple[datetime, asyncio.Future[bool]]] = []
        self._storing: asyncio.Task[None] | None = None

    @property
    def is_storing(self) -> bool:
        return bool(self._storing and not self._storing.done())

    def want_news(self) -> Awaitable[bool]:
        """Fetch up to now at the next turn. The result says whether the cluster answered."""
        self._not_before = now()
        self._waiting.append((now(), news := asyncio.get_running_loop().create_future()))
        return news

    def next_stretch(self, connection: Connection) -> Stretch | None:
        first, last = connection.history_from, connection.history_until
        if now() < self._not_before or self.is_storing:
            return None
        if not first or not last:
            return now() - min(self._depth, self._longest), now()
        unwatched = now() - (connection.checked_at or last) > QUEUE_FORGETS_AFTER
        if now() - last > EVERY or unwatched or self._waiting:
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
            self._tell_waiting(now(), answered=problem is None)
            return
        if until - since >= self._longest:
            self._longest *= 1.25
        # A long past takes minutes to store, and the member's present jobs must not wait for it.
        self._storing = asyncio.create_task(self._store(connection, reports, since, until))
        await asyncio.wait([self._storing], timeout=STORING_PATIENCE)

    def stop(self) -> None:
        if self._storing:
            self._storing.cancel()

    async def _store(
        self, connection: Connection, reports: list[Report], since: datetime, until: datetime
    ) -> None:
        try:
            for batch in in_batches(reports):
                await self._traffic.lull()
                trusted = [vetted(report, since, until) for report in batch]
                await self._share.write(reconciling.absorb_past, connection, trusted)
            await self._db.write(_record_stretch, connection.id, since, until)
        except Exception:
            log.exception("Storing the past failed for connection %s", connection.id)
            self._not_before = now() + EVERY
        else:
            self._tell_waiting(until, answered=True)

    def _tell_waiting(self, until: datetime, *, answered: bool) -> None:
        for asked_at, news in self._waiting:
            if asked_at <= until and not news.done():
                news.set_result(answered)
        self._waiting = [(asked_at, news) for asked_at, news in self._waiting if not news.done()]


def vetted(report: Report, since: datetime, until: datetime) -> Report:
    """Accounting leaves out the steps outside a stretch, and with them part of what was used."""
    is_within = since <= (report.started_at or since) and (report.ended_at or until) <= until
    return report if is_within else replace(report, usage=None)


def in_batches(reports: Iterable[Report]) -> Iterator[list[Report]]:
    """A few whole jobs at a time, the newest first, so that no write holds up another."""
    ordered = sorted(reports, key=lambda report: int(report.scheduler_id), reverse=True)
    jobs = (list(own) for _, own in itertools.groupby(ordered, lambda r: r.scheduler_id))
    while batch := [report for own in itertools.islice(jobs, JOBS_PER_WRITE) for report in own]:
        yield batch


def _record_stretch(session: Session, connection_id: int, since: datetime, until: datetime) -> None:
    if connection := session.get(Connection, connection_id):
        connection.history_from = min(connection.history_from or since, since)
        connection.history_until = max(connection.history_until or until, until)
        connection.has_accounting, connection.history_problem = True, None


def _record_failure(session: Session, connection_id: int, problem: str | None) -> None:
    if connection := session.get(Connection, connection_id):
        connection.has_accounting, connection.history_problem = problem is not None, problem
