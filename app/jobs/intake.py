"""Storing what members' accounts report, at a rate that leaves the disk and the time to others."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Concatenate, NamedTuple

from sqlmodel import Session

from app.clusters.models import Connection
from app.db import Database, bytes_in_use
from app.spec.quantities import DAY

BYTES_A_DAY = 2 * 2**30
SHORT_WRITE = 0.5  # Each second beyond it is paid for with nine of rest.
REST = 9
LONG_PAUSE = 120.0

SLOWED = "has reported more than Batchdeck takes in at once, so news of your jobs comes late."


class Cost(NamedTuple):
    size: int
    seconds: float


class Intake:
    def __init__(self) -> None:
        # By member, on the monotonic clock.
        self._paid_off_at: dict[int, float] = {}
        self._rested_at: dict[int, float] = {}

    def charge(self, person_ids: Sequence[int], cost: Cost) -> None:
        """In equal parts. A member may be named more than once."""
        moment = time.monotonic()
        for person_id, count in Counter(person_ids).items():
            part = count / len(person_ids)
            owed = part * cost.size / BYTES_A_DAY * DAY
            rest = REST * max(part * cost.seconds - SHORT_WRITE, 0)
            for ends, more in ((self._paid_off_at, owed), (self._rested_at, rest)):
                ends[person_id] = max(ends.get(person_id, moment), moment) + more

    def pause(self, person_id: int) -> float:
        """Seconds until the member has rested, and owes less than a day's bytes."""
        if person_id not in self._rested_at:
            return 0
        until = max(self._paid_off_at[person_id] - DAY, self._rested_at[person_id])
        return until - time.monotonic()


@dataclass(frozen=True)
class Share:
    """The way into the database for what comes over one connection."""

    db: Database
    intake: Intake
    connection: Connection

    async def turn(self) -> None:
        while (pause := self.intake.pause(self.connection.person_id)) > 0:
            if pause > LONG_PAUSE:
                await self.db.write(_tell, self.connection.id)
            await asyncio.sleep(pause)

    async def write[**P, T](
        self, work: Callable[Concatenate[Session, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Like `Database.write`, in the member's turn and at their cost."""
        await self.turn()
        result, cost = await self.db.write(measured(work), *args, **kwargs)
        self.intake.charge([self.connection.person_id], cost)
        return result


def measured[**P, T](
    work: Callable[Concatenate[Session, P], T],
) -> Callable[Concatenate[Session, P], tuple[T, Cost]]:
    """There is one writer at a time, so all that the database grows by is this work's."""

    def run(session: Session, /, *args: P.args, **kwargs: P.kwargs) -> tuple[T, Cost]:
        size, began = bytes_in_use(session), time.thread_time()
        result = work(session, *args, **kwargs)
        session.flush()
        return result, Cost(max(bytes_in_use(session) - size, 0), time.thread_time() - began)

    return run


def _tell(session: Session, connection_id: int) -> None:
    if connection := session.get(Connection, connection_id):
        connection.excess = SLOWED
