"""How much of a link's transfers may be in flight, in one direction."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

IN_FLIGHT = 4
SMALLEST_PIECE = 64 * 1024
LARGEST_PIECE = 512 * 1024
# Log lines and keystrokes queue behind the pieces, for about this many seconds.
QUEUE = 0.018


class Pace:
    """Pieces grow while they come back promptly, and shrink once they queue on the line.

    A fixed size is either too small to fill a fast line, or delays logs on a slow one.
    """

    def __init__(self) -> None:
        self.piece = SMALLEST_PIECE
        self._slots = asyncio.Semaphore(IN_FLIGHT)

    @asynccontextmanager
    async def slot(self, size: int, round_trip: float) -> AsyncIterator[None]:
        async with self._slots:
            started = time.monotonic()
            yield
        if size >= SMALLEST_PIECE:  # A small file says nothing about the line.
            self.adjust(time.monotonic() - started - round_trip)

    def adjust(self, queued: float) -> None:
        wanted = self.piece * (1.05 if queued < QUEUE else 0.93)
        self.piece = int(min(max(wanted, SMALLEST_PIECE), LARGEST_PIECE))
