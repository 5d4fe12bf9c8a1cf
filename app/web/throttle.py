"""Limits on how often something is tried."""

import math
import time

from limits import parse
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter

from app.errors import TooManyAttempts


class Throttle:
    def __init__(self, rate: str, refusal: str = "Too many attempts.") -> None:
        self._refusal = refusal
        self._rate = parse(rate)
        self._limiter = MovingWindowRateLimiter(MemoryStorage())

    def attempt(self, *who: str, count: int = 1) -> None:
        """Count an attempt before it is made, so that a burst cannot slip past."""
        if not self._limiter.hit(self._rate, *who, cost=count):
            wait = self._limiter.get_window_stats(self._rate, *who).reset_time - time.time()
            minutes = max(math.ceil(wait / 60), 1)
            raise TooManyAttempts(f"{self._refusal} Try again in {minutes} min.")

    def forgive(self, *who: str) -> None:
        self._limiter.clear(self._rate, *who)
