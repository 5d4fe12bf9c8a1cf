"""The background task that empties the outbox, and tells open pages of what is new."""

import asyncio
import contextlib
import logging
from collections.abc import Collection

from sqlalchemy import event
from sqlmodel import Session

from app.db import Database, now
from app.errors import BatchdeckError
from app.notifications import deliveries, outbox
from app.notifications.deliveries import Batch
from app.notifications.sending import Sender
from app.vault import Vault
from app.web.changes import Changes

# Lets notifications that are posted together leave together.
GATHER = 1.0
# Another process can post too, and cannot wake us.
LONGEST_SLEEP = 60.0
REST_AFTER_ERROR = 600.0
GRACE_AT_STOP = 3.0

log = logging.getLogger(__name__)


class Courier:
    """A delivery is struck off only once it is sent, so a crash can repeat one but lose none."""

    def __init__(self, db: Database, vault: Vault, sender: Sender, changes: Changes) -> None:
        self._db, self._vault, self._sender, self._changes = db, vault, sender, changes
        self._under_way: dict[int, asyncio.Task[None]] = {}
        self._wake = asyncio.Event()

    def start(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._rounds = asyncio.create_task(self._make_rounds())
        event.listen(Session, "after_commit", self._after_commit)

    async def stop(self) -> None:
        event.remove(Session, "after_commit", self._after_commit)
        self._rounds.cancel()
        if self._under_way:
            _, unfinished = await asyncio.wait(self._under_way.values(), timeout=GRACE_AT_STOP)
            for task in unfinished:
                task.cancel()
            await asyncio.gather(*unfinished, return_exceptions=True)

    def _after_commit(self, session: Session) -> None:
        if recipients := outbox.take_recipients(session):
            self._loop.call_soon_threadsafe(self._posted, recipients)

    def _posted(self, recipients: Collection[int]) -> None:
        for person_id in recipients:
            self._changes.announce(person_id)
        self._wake.set()

    async def _make_rounds(self) -> None:
        while True:
            self._wake.clear()
            sleep = LONGEST_SLEEP
            try:
                sleep = await self._start_those_due()
            except Exception:
                log.exception("Reading the outbox failed")
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(sleep):
                    await self._wake.wait()

    async def _start_those_due(self) -> float:
        """Returns the seconds until the next is due."""
        busy = set(self._under_way)  # Before reading: one that ends meanwhile has a new turn.
        sleep = LONGEST_SLEEP
        for destination_id, turn in (await self._db.read(deliveries.turns)).items():
            if (left := (turn - now()).total_seconds()) > 0:
                sleep = min(sleep, left)
            elif destination_id not in busy:
                self._under_way[destination_id] = asyncio.create_task(self._serve(destination_id))
        return sleep

    async def _serve(self, destination_id: int) -> None:
        try:
            await asyncio.sleep(GATHER)
            if batch := await self._db.read(deliveries.batch_for, destination_id):
                problem = await self._attempt(batch)
                await self._db.write(deliveries.record, batch, problem)
                self._changes.announce(batch.destination.person_id)
        except Exception:
            # With a full disk, say, the same message would otherwise go out every second.
            log.exception("Serving destination %s failed", destination_id)
            await asyncio.sleep(REST_AFTER_ERROR)
        finally:
            del self._under_way[destination_id]
            self._wake.set()

    async def _attempt(self, batch: Batch) -> str | None:
        """What went wrong, if anything."""
        destination = batch.destination
        try:
            address = self._vault.decrypt(destination.encrypted).decode()
            await self._sender.send(destination.channel, address, batch.notifications)
        except BatchdeckError as error:
            log.warning("Nothing was delivered to %s: %s", destination.label, error.message)
            return error.message
        return None
