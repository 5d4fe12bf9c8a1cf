"""When to ask the scheduler next: soon after a hint, seldom otherwise, and never in a flood."""

import asyncio
import contextlib
import time

QUIET_INTERVAL = 32.0  # For each command of the last round.
AFTER_HINT = 0.1
SECONDS_PER_QUERY = 10.0
BURST = 12.0
QUERIES_PER_ACTION = 5


class Pace:
    def __init__(self) -> None:
        self._due = time.monotonic()
        self._delay = AFTER_HINT
        self._allowance = BURST
        self._counted_at = time.monotonic()
        self._moved = asyncio.Event()

    def hint(self, delay: float = AFTER_HINT) -> None:
        self._due = min(self._due, time.monotonic() + delay)
        self._delay = min(self._delay, delay)
        self._moved.set()

    def member_acted(self, delay: float) -> None:
        """What a member does by hand earns prompt answers. What jobs do only spends them."""
        self._count(QUERIES_PER_ACTION)
        self.hint(delay)

    async def turn(self) -> None:
        while (pause := self._next_turn() - time.monotonic()) > 0:
            self._moved.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await self._moved.wait()
        self._due = float("inf")

    def asked(self, commands: int, *, expecting: bool) -> None:
        """While a change is expected, ask again at doubling intervals."""
        self._count(-commands)
        quiet = QUIET_INTERVAL * max(commands, 1)
        hinted_meanwhile = self._due != float("inf")
        if not hinted_meanwhile:
            self._delay = min(self._delay * 2, quiet) if expecting else quiet
            self._due = time.monotonic() + self._delay

    def _next_turn(self) -> float:
        self._count(0)
        return max(self._due, self._counted_at + (1 - self._allowance) * SECONDS_PER_QUERY)

    def _count(self, change: float) -> None:
        elapsed, self._counted_at = time.monotonic() - self._counted_at, time.monotonic()
        self._allowance = min(self._allowance + elapsed / SECONDS_PER_QUERY + change, BURST)
