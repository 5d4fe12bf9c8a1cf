"""Reading watched accounts, each over the link of the supervisor who asked for it."""

import asyncio
import contextlib
import logging
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Annotated

from sqlmodel import Session, select

from app.accounts import groups
from app.accounts.models import Person
from app.clusters.connections import Seat, seats_of
from app.clusters.links import Links
from app.clusters.profiles import Profiles
from app.db import Database, now
from app.errors import BatchdeckError, Conflict
from app.jobs.intake import Intake, Share
from app.jobs.tracking.asking import Round
from app.jobs.tracking.past import OVERLAP, SHORTEST_STRETCH, in_batches, vetted
from app.remote.errors import RemoteError, Unreachable
from app.schedulers.reports import Report
from app.usage import watches
from app.usage.models import Watch
from app.web.changes import Changes
from app.web.services import service
from app.web.traffic import Traffic

log = logging.getLogger(__name__)

EVERY = timedelta(minutes=30)
WHILE_VIEWED = timedelta(minutes=5)
LONGEST_STRETCH = timedelta(days=31)
BETWEEN_STRETCHES = 15.0
IDS_PER_QUERY = 2000


class Watching:
    def __init__(
        self,
        days: int,
        db: Database,
        intake: Intake,
        links: Links,
        profiles: Profiles,
        changes: Changes,
        traffic: Traffic,
    ) -> None:
        self._depth = timedelta(days=days)
        self._db = db
        self._intake = intake
        self._links = links
        self._profiles = profiles
        self._changes = changes
        self._traffic = traffic
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._tried_at: dict[int, datetime] = {}

    async def read_due(self, age: timedelta = EVERY, **which: int) -> list[asyncio.Task[None]]:
        """Begin to read the watches, picked by any of their fields, not tried for that long."""
        found = await self._db.read(_watches, which)
        for watch in found:
            tried_at, task = self._tried_at.get(watch.id), self._tasks.get(watch.id)
            if (not task or task.done()) and (not tried_at or now() - tried_at >= age):
                self._tried_at[watch.id] = now()
                self._tasks[watch.id] = asyncio.create_task(self._read(watch))
        return [self._tasks[watch.id] for watch in found]

    async def stop(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    async def _read(self, watch: Watch) -> None:
        try:
            await self._catch_up(watch)
        except BatchdeckError as error:
            await self._db.write(_record_problem, watch.id, error.message[:300])
        except Exception:
            log.exception("Reading watch %s failed", watch.id)
        self._changes.announce(watch.reader_id)

    async def _catch_up(self, watch: Watch) -> None:
        """First up to now, and then back into the past, a stretch at a time."""
        first, last, longest = watch.history_from, watch.history_until, LONGEST_STRETCH
        goal, horizon, pause = now(), watch.created_at - self._depth, 0.0
        while not first or not last or last < goal or first > horizon:
            if not first or not last:
                since, until = max(goal - longest, horizon), goal
            elif last < goal:
                since, until = last - OVERLAP, min(last + longest, goal)
            else:
                since, until = max(first - longest, horizon), first
            await asyncio.sleep(pause)
            pause = BETWEEN_STRETCHES
            try:
                await self._fetch(watch, since, until)
            except RemoteError as error:
                # Sites limit the span of one question, and we the size of its answer.
                if isinstance(error, Unreachable) or until - since < 2 * SHORTEST_STRETCH:
                    raise
                await self._db.write(_record_problem, watch.id, error.message[:300])
                longest = (until - since) / 4
                continue
            first, last = min(first or since, since), max(last or until, until)
            await self._db.write(_record_span, watch.id, first, last)
            self._changes.announce(watch.reader_id)

    async def _fetch(self, watch: Watch, since: datetime, until: datetime) -> None:
        seat = await self._db.read(_readers_seat, watch.id)
        connection, scheduler = seat.usable(), self._profiles.scheduler(seat.cluster)
        target = self._profiles.target(seat.cluster, connection)
        asking = Round(await self._links.of(connection).worker(), connection, scheduler, target)
        accounts = [watch.account + end for end in ("", *target.profile.account_suffixes)]

        async def ask(since: datetime, until: datetime, ids: Sequence[str] = ()) -> list[Report]:
            if not (query := scheduler.charged_to(accounts, since, until, ids)):
                raise Conflict(f"{seat.cluster.name} keeps no accounts that could be read.")
            return [vetted(report, since, until) for report in await asking.ask(query)]

        reports = await ask(since, until)
        # Runs that reach beyond the stretch come without what they used, so ask again for those.
        if cut := [one for one in reports if one.started_at and one.ended_at and not one.usage]:
            ids = sorted({one.scheduler_id for one in cut})[:IDS_PER_QUERY]
            with contextlib.suppress(RemoteError):
                again = await ask(min(one.submitted_at for one in cut) - OVERLAP, now(), ids)
                reports += [one for one in again if one.usage]
        share = Share(self._db, self._intake, connection)
        for batch in in_batches(reports):
            await self._traffic.lull()
            await share.write(watches.store, watch.id, batch)


def _watches(session: Session, which: dict[str, int]) -> Sequence[Watch]:
    return session.exec(select(Watch).filter_by(**which)).all()


def _readers_seat(session: Session, watch_id: int) -> Seat:
    if not (watch := session.get(Watch, watch_id)):
        raise Conflict("The account is no longer watched.")
    reader = session.get_one(Person, watch.reader_id)
    if reader not in groups.leaders_of(session, watch.group_id):
        raise Conflict(f"{reader.name} no longer leads the group. Add the account again yourself.")
    return next(seat for seat in seats_of(session, reader) if seat.cluster.id == watch.cluster_id)


def _record_span(session: Session, watch_id: int, first: datetime, last: datetime) -> None:
    if watch := session.get(Watch, watch_id):
        watch.history_from, watch.history_until, watch.problem = first, last, None


def _record_problem(session: Session, watch_id: int, problem: str) -> None:
    if watch := session.get(Watch, watch_id):
        watch.problem = problem


Watches = Annotated[Watching, service(Watching)]
