"""When to ask the scheduler next: soon after a hint, seldom otherwise, and never in a flood."""

import asyncio
import contextlib
import math
import time
from dataclasses import dataclass

QUIET_INTERVAL = 32.0  # For each command of the last round.
AFTER_HINT = 0.1
SECONDS_PER_QUERY = 10.0
BURST = 16.0
RESERVE = 8.0  # Arrays' tasks come and go all the time, and leave this much for other jobs.
QUERIES_PER_ACTION = 7


@dataclass
class _Wish:
    """For a query at some time, if the allowance then stays above a floor."""

    floor: float
    due: float = math.inf
    delay: float = AFTER_HINT

    def no_later_than(self, delay: float) -> None:
        self.due = min(self.due, time.monotonic() + delay)

    def repeat(self, quiet: float, *, expecting: bool) -> None:
        """While a change is expected, ask again at doubling intervals."""
        if self.due == math.inf:  # Or else a hint came during the round.
            self.delay = min(max(self.delay, AFTER_HINT) * 2, quiet) if expecting else quiet
            self.due = time.monotonic() + self.delay if expecting else math.inf


class Pace:
    def __init__(self) -> None:
        self._quiet_until = self._counted_at = time.monotonic()
        self._for_jobs, self._for_tasks = _Wish(0, due=self._counted_at), _Wish(RESERVE)
        self._allowance = BURST
        self._is_asking = False
        self._moved = asyncio.Event()

    @property
    def has_spare(self) -> bool:
        """Whether a question that can wait would leave enough for those that cannot."""
        self._count(0)
        return self._allowance > RESERVE

    def hint(self, delay: float = AFTER_HINT, *, of_tasks: bool = False) -> None:
        wish = self._for_tasks if of_tasks else self._for_jobs
        wish.delay = min(wish.delay, delay)
        wish.no_later_than(delay)
        self._moved.set()

    def no_later_than(self, delay: float) -> None:
        self._for_jobs.no_later_than(delay)
        self._moved.set()

    def when_spare(self, delay: float) -> None:
        self._for_tasks.no_later_than(delay)
        self._moved.set()

    def member_acted(self, delay: float) -> None:
        """What a member does by hand earns prompt answers. What jobs do only spends them."""
        self._count(QUERIES_PER_ACTION)
        self._for_tasks.delay = min(self._for_tasks.delay, delay)  # It may have been an array.
        self.hint(delay)

    def member_looked(self) -> None:
        if not self._is_asking:
            self.no_later_than(self._quiet_until - time.monotonic())

    def spend(self) -> None:
        self._count(-1)

    async def turn(self) -> None:
        while (pause := self.pause()) > 0:
            self._moved.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await self._moved.wait()
        self.begin()

    def begin(self) -> None:
        self._for_jobs.due = self._for_tasks.due = math.inf
        self._is_asking = True

    def asked(self, commands: int, *, of_jobs: bool, of_tasks: bool, rest: float = 0) -> None:
        """With whether a change is expected of a job or of a task, and any longer `rest`."""
        self._count(-commands)
        quiet = QUIET_INTERVAL * max(commands, 1)
        self._quiet_until, self._is_asking = time.monotonic() + quiet, False
        self._for_jobs.repeat(quiet, expecting=of_jobs)
        self._for_tasks.repeat(quiet, expecting=of_tasks)
        self.no_later_than(max(quiet, rest))

    def pause(self) -> float:
        """Seconds until the next round."""
        self._count(0)
        return min(
            max(wish.due - self._counted_at, (wish.floor + 1 - self._allowance) * SECONDS_PER_QUERY)
            for wish in (self._for_jobs, self._for_tasks)
        )

    def _count(self, change: float) -> None:
        elapsed, self._counted_at = time.monotonic() - self._counted_at, time.monotonic()
        self._allowance = min(self._allowance + elapsed / SECONDS_PER_QUERY + change, BURST)
