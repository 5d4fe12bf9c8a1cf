"""The background work of usage: booking runs, reading watched accounts, and posting digests."""

import asyncio
import logging
from collections.abc import Sequence
from datetime import timedelta
from typing import Annotated

from sqlmodel import Session, col, select

from app.accounts.models import Group, Membership, Person
from app.clusters.connections import Seat, seats_of
from app.clusters.models import Cluster, Connection, Status
from app.db import Database, now
from app.jobs.following import Following
from app.jobs.intake import Intake, measured
from app.usage import digest
from app.usage.calendar import Calendar
from app.usage.ledger import booking
from app.usage.periods import Period
from app.usage.spans import stamp
from app.usage.watching import WHILE_VIEWED, Watching
from app.web.changes import Changes
from app.web.services import service
from app.web.traffic import Traffic

log = logging.getLogger(__name__)

EVERY = 10.0
REFRESH_PATIENCE = 45.0
BOOKED_FOR_A_PAGE = 500  # A longer backlog is left to the background, and the page says so.


class Keeper:
    def __init__(
        self,
        calendar: Calendar,
        db: Database,
        intake: Intake,
        following: Following,
        watching: Watching,
        changes: Changes,
        traffic: Traffic,
    ) -> None:
        self.calendar = calendar
        self._db = db
        self._intake = intake
        self._following = following
        self._watching = watching
        self._changes = changes
        self._traffic = traffic
        self._digested: Period | None = None
        self._counted_until = 0

    async def start(self) -> None:
        await self._db.write(booking.start_over_in, self.calendar)
        self._task = asyncio.create_task(self._keep())

    async def stop(self) -> None:
        self._task.cancel()
        await asyncio.gather(self._task, self._watching.stop(), return_exceptions=True)

    async def catch_up(self, moment: int, *, roughly: bool = False) -> int:
        """Bring the ledger up to this second. Returns how many jobs it still lacks.

        `roughly` spares a page the wait for the last few seconds of running jobs.
        """
        backlog = await self._db.read(booking.backlog)
        if 0 < backlog <= BOOKED_FOR_A_PAGE:
            await self._book_all(politely=False)
            backlog = 0
        if not roughly or moment - self._counted_until > 2 * EVERY:
            await self._run_on(moment)
        return backlog

    async def look_at(self, groups: Sequence[Group]) -> None:
        """A supervisor is looking at these, so their members' new jobs should show soon."""
        for group in groups:
            self._following.look(await self._db.read(_seats_in, group))
            await self._watching.read_due(WHILE_VIEWED, group_id=group.id)

    async def refresh(self, person: Person) -> bool:
        """Ask the person's clusters now. False if some have yet to answer, or cannot be asked."""
        seats = [seat for seat in await self._db.read(seats_of, person) if seat.is_set_up]
        usable = [seat.usable() for seat in seats if not seat.obstacle()]
        usable = [connection for connection in usable if connection.status is Status.CONNECTED]
        try:
            async with asyncio.timeout(REFRESH_PATIENCE):
                reading = await self._watching.read_due(timedelta(seconds=2), reader_id=person.id)
                answered = await asyncio.gather(*map(self._following.refresh, usable))
                await asyncio.gather(*map(asyncio.shield, reading))
                await self._book_all(politely=True)
        except TimeoutError:
            return False
        return len(usable) == len(seats) and all(answered)

    async def _keep(self) -> None:
        while True:
            try:
                await self._watching.read_due()
                if await self._book_all(politely=True):
                    for leader_id in await self._db.read(_leader_ids):
                        self._changes.announce(leader_id)
                else:
                    await self._run_on(stamp(now()))
                await self._post_digests()
            except Exception:
                log.exception("Keeping the usage figures failed")
            await asyncio.sleep(EVERY)

    async def _book_all(self, *, politely: bool) -> bool:
        """True if there was anything to book."""
        if not await self._db.read(booking.backlog):
            return False
        while await self._book():
            if politely:
                await self._traffic.lull()
        await self._run_on(stamp(now()))
        return True

    async def _book(self) -> bool:
        # A long run adds to the totals of each of its days, so its member pays for this too.
        reporters, cost = await self._db.write(measured(booking.book), self.calendar)
        self._intake.charge(reporters or [], cost)
        return reporters is not None

    async def _run_on(self, moment: int) -> None:
        if await self._db.read(booking.lagging, moment):
            reporters, cost = await self._db.jot(measured(booking.run_on), self.calendar, moment)
            self._intake.charge(reporters, cost)
        self._counted_until = moment

    async def _post_digests(self) -> None:
        moment = stamp(now())
        week = Period.named(self.calendar, moment, "last-week")
        is_due = moment >= week.span.end + digest.SENT_AFTER
        if is_due and (not self._digested or self._digested.span != week.span):
            await self.catch_up(moment)
            await self._db.write(digest.post_all, week)
            self._digested = week


def _seats_in(session: Session, group: Group) -> list[Seat]:
    members = select(Membership.person_id).join(Person)
    members = members.where(Membership.group_id == group.id, Person.active)
    query = select(Cluster, Connection).join(Connection)
    return [Seat(*row) for row in session.exec(query.where(col(Connection.person_id).in_(members)))]


def _leader_ids(session: Session) -> Sequence[int]:
    return session.exec(select(Membership.person_id).where(Membership.leads).distinct()).all()


Books = Annotated[Keeper, service(Keeper)]
