"""The one live link between a member and a cluster, opened when needed and reopened when lost."""

import asyncio
import contextlib
import random
import time
from collections.abc import Callable, Sequence

from app.accounts import audit
from app.accounts.models import Act
from app.clusters import connections, registry
from app.clusters.connections import NotConnected, Seat
from app.clusters.dialling import Dialler, Line
from app.clusters.models import Connection, Status
from app.db import Database
from app.errors import BatchdeckError, Conflict, Invalid
from app.remote.client import Worker
from app.remote.errors import Unreachable, UntrustedHostKey, WorkerFailed
from app.remote.ssh import Prompt
from app.web.changes import Changes

FIRST_RETRY = 0.5
LAST_RETRY = 120.0
IDLE_LIMIT = 600.0


class Link:
    def __init__(
        self,
        connection: Connection,
        db: Database,
        dialler: Dialler,
        changes: Changes,
        on_untrusted_key: Callable[[], None],
        on_login: Callable[[Seat], None],
    ) -> None:
        self.connection_id = connection.id
        self.person_id = connection.person_id
        self.cluster_id = connection.cluster_id
        self.prompt: Prompt | None = None

        self._db = db
        self._dialler = dialler
        self._changes = changes
        self._on_untrusted_key = on_untrusted_key
        self._on_login = on_login
        self._line: Line | None = None
        self._attempt: asyncio.Task[Line] | None = None
        self._attended = False
        self._failure: BaseException | None = None  # Of the last attempt.
        self._answers: asyncio.Future[Sequence[str]] | None = None
        self._progress = asyncio.Event()  # Set when an attempt ends or asks something.
        self._used_at = self._retry_at = 0.0
        self._pause = FIRST_RETRY

    @property
    def is_open(self) -> bool:
        return bool(self._line and not self._line.worker.closed.is_set())

    @property
    def is_logging_in(self) -> bool:
        return self._attended and self._attempt is not None and not self._attempt.done()

    async def line(self) -> Line:
        """For a member's own action: try now, and raise if that fails."""
        self._used_at = time.monotonic()
        if self._line and self.is_open:
            return self._line
        if self.is_logging_in:
            raise NotConnected("Finish logging in to the cluster first.")
        if not self._attempt or self._attempt.done():
            self._begin(None, attended=False)
        assert self._attempt
        return await _outcome(self._attempt)

    async def worker(self) -> Worker:
        return (await self.line()).worker

    async def ready(self, explain: Callable[[str], None] = lambda _: None) -> Worker:
        """For work in the background: wait, however long, without pestering the cluster."""
        while True:
            if not self.is_open and (pause := self._retry_at - time.monotonic()) > 0:
                if isinstance(self._failure, BatchdeckError):
                    explain(self._failure.message)
                await self._wait_for_progress(pause)
                continue
            try:
                return await self.worker()
            except Unreachable, WorkerFailed:
                continue
            except BatchdeckError as error:
                explain(error.message)
                await self._wait_for_progress(LAST_RETRY)

    async def log_in(self, password: str | None, patience: float) -> None:
        """Log in with the member there. Returns early if they are asked something."""
        if self._attempt:
            self._attempt.cancel()
        self._begin(password, attended=True)
        await self._settle(patience)

    async def answer(self, answers: Sequence[str], patience: float) -> None:
        if not self.prompt or not self._answers or self._answers.done():
            raise Conflict("The cluster is no longer waiting for an answer. Log in again.")
        if len(answers) != len(self.prompt.questions):
            raise Invalid(f"Give {len(self.prompt.questions)} answers.", field="answers")
        self._answers.set_result(answers)
        await self._settle(patience)

    def wake(self) -> None:
        """Whatever stood in the way may be gone."""
        self._progress.set()
        self._progress = asyncio.Event()
        self._changes.announce(self.person_id)

    def close(self) -> None:
        if self._attempt and self._attempt is not asyncio.current_task():
            self._attempt.cancel()
        if self._line:
            self._line.worker.close()

    def close_if_idle(self) -> None:
        line = self._line
        # A link that took a second factor could not be reopened without the member.
        if not line or line.took_second_factor or line.worker.busy or line.channels.in_use:
            return
        if time.monotonic() - self._used_at > IDLE_LIMIT:
            line.worker.close()

    def _begin(self, password: str | None, *, attended: bool) -> None:
        self._attended = attended
        self._attempt = asyncio.create_task(self._open(password, attended))
        self._attempt.add_done_callback(self._attempt_ended)

    def _attempt_ended(self, attempt: asyncio.Task[Line]) -> None:
        self._failure = None if attempt.cancelled() else attempt.exception()
        # Those who wait for an obstacle to go would otherwise keep waking each other.
        if self._attended or not isinstance(self._failure, NotConnected):
            self.wake()

    async def _open(self, password: str | None, attended: bool) -> Line:
        seat = await self._db.read(connections.seat_of, self.connection_id)
        if obstacle := self._dialler.obstacle or seat.obstacle(attended=attended):
            raise NotConnected(obstacle)
        try:
            line = await self._dialler.dial(seat, password, self._ask if attended else None)
        except UntrustedHostKey as error:
            await self._db.write(registry.offer_key, self.cluster_id, error.key, error.jump)
            self._on_untrusted_key()
            seat = await self._db.read(connections.seat_of, self.connection_id)
            raise NotConnected(seat.key_problem or error.message) from error
        except BatchdeckError as error:
            await self._record_failure(error, seat)
            raise
        finally:
            self._put_off_retry()
        previous, self._line = self._line, line
        if previous:
            previous.worker.close()
        await self._record(Status.CONNECTED, line.notice)
        if attended:
            seat = await self._db.read(connections.seat_of, self.connection_id)
            self._on_login(seat)
            text = f"Connected to {seat.cluster.name} as {seat.usable().unix_user}."
            await self._db.write(audit.record, self.person_id, Act.CONNECTION, text)
        return line

    def _put_off_retry(self) -> None:
        """Back off even after a success, in case links open only to drop at once."""
        if time.monotonic() - self._retry_at > LAST_RETRY:
            self._pause = FIRST_RETRY
        self._retry_at = time.monotonic() + self._pause * random.uniform(0.75, 1.25)
        self._pause = min(self._pause * 2, LAST_RETRY)

    async def _record_failure(self, error: BatchdeckError, seat: Seat) -> None:
        if not self.is_open:
            # The cluster refused nothing, so a link that worked before may work again.
            passing = isinstance(error, Unreachable | WorkerFailed) and not seat.obstacle()
            await self._record(Status.UNREACHABLE if passing else Status.NEEDS_LOGIN, error.message)

    async def _record(self, status: Status, problem: str | None) -> None:
        await self._db.write(connections.record_status, self.connection_id, status, problem)

    async def _ask(self, prompt: Prompt) -> Sequence[str]:
        self.prompt, self._answers = prompt, asyncio.get_running_loop().create_future()
        self.wake()
        try:
            return await self._answers
        finally:
            if self.prompt is prompt:
                self.prompt = None

    async def _settle(self, patience: float) -> None:
        attempt, deadline = self._attempt, time.monotonic() + patience
        assert attempt
        while not attempt.done() and (left := deadline - time.monotonic()) > 0:
            await self._wait_for_progress(left)
            if self._answers and not self._answers.done():
                return
        if attempt.done():
            await _outcome(attempt)

    async def _wait_for_progress(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._progress.wait()


async def _outcome(attempt: asyncio.Task[Line]) -> Line:
    """The attempt's result, without tying its life to the caller's or the other way round."""
    await asyncio.wait([attempt])
    if attempt.cancelled():
        raise Unreachable("The attempt to connect was called off. Try again.")
    return attempt.result()
