"""When to ask the scheduler next: soon after a hint, seldom otherwise, and never in a flood."""

import asyncio
import contextlib
import time

QUIET_INTERVAL = 32.0  # For each command of the last round.
IDLE_INTERVAL = 1800.0  # With no job to follow and nobody looking.
AFTER_HINT = 0.1
SECONDS_PER_QUERY = 10.0
BURST = 14.0
QUERIES_PER_ACTION = 7


class Pace:
    def __init__(self) -> None:
        self._due = self._quiet_until = self._counted_at = time.monotonic()
        self._delay = AFTER_HINT
        self._allowance = BURST
        self._moved = asyncio.Event()

    @property
    def has_spare(self) -> bool:
        """Whether a question that can wait would leave enough for those that cannot."""
        self._count(0)
        return self._allowance > BURST / 2

    def hint(self, delay: float = AFTER_HINT) -> None:
        self._delay = min(self._delay, delay)
        self.no_later_than(delay)

    def no_later_than(self, delay: float) -> None:
        self._due = min(self._due, time.monotonic() + delay)
        self._moved.set()

    def member_acted(self, delay: float) -> None:
        """What a member does by hand earns prompt answers. What jobs do only spends them."""
        self._count(QUERIES_PER_ACTION)
        self.hint(delay)

    def member_looked(self) -> None:
        if self._due != float("inf"):  # Or else an answer is on its way.
            self.no_later_than(self._quiet_until - time.monotonic())

    def spend(self) -> None:
        self._count(-1)

    async def turn(self) -> None:
        while (pause := self._next_turn() - time.monotonic()) > 0:
            self._moved.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await self._moved.wait()
        self._due = float("inf")

    def asked(self, commands: int, *, expecting: bool, idle: bool) -> None:
        """While a change is expected, ask again at doubling intervals."""
        self._count(-commands)
        quiet = QUIET_INTERVAL * max(commands, 1)
        self._quiet_until = time.monotonic() + quiet
        hinted_meanwhile = self._due != float("inf")
        if not hinted_meanwhile:
            self._delay = min(self._delay * 2, quiet) if expecting else quiet
            self._due = time.monotonic() + (IDLE_INTERVAL if idle else self._delay)

    def _next_turn(self) -> float:
        self._count(0)
        return max(self._due, self._counted_at + (1 - self._allowance) * SECONDS_PER_QUERY)

    def _count(self, change: float) -> None:
        elapsed, self._counted_at = time.monotonic() - self._counted_at, time.monotonic()
        self._allowance = min(self._allowance + elapsed / SECONDS_PER_QUERY + change, BURST)
