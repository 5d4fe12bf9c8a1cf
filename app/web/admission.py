"""A limit on what one caller has open at once, so that a runaway program spares the others."""

from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from app.errors import TooManyAttempts

MOST_OPEN = 500


class Admission:
    def __init__(self) -> None:
        self._open = Counter[Hashable]()

    @contextmanager
    def of(self, *caller: Hashable) -> Iterator[None]:
        if self._open[caller] >= MOST_OPEN:
            raise TooManyAttempts(
                f"You have {MOST_OPEN} requests and streams open, which is the limit. Close some."
            )
        self._open[caller] += 1
        try:
            yield
        finally:
            self._open[caller] -= 1
