"""Telling open pages and streams that something of a person's has changed."""

import asyncio
import contextlib
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from typing import Annotated

from app.web.services import service

# Clients reconnect, which is when their sign-in is checked again.
STREAM_LIFETIME = 600.0


class _Feed:
    def __init__(self) -> None:
        self.version = time.time_ns()
        self.ended = 0
        self.next = asyncio.Event()


class Changes:
    """Carries no content: listeners read the database again, so a missed change costs nothing."""

    def __init__(self) -> None:
        self._feeds: defaultdict[int, _Feed] = defaultdict(_Feed)

    def version(self, person_id: int) -> int:
        return self._feeds[person_id].version

    def announce(self, person_id: int) -> None:
        feed = self._feeds[person_id]
        feed.version += 1
        feed.next.set()
        feed.next = asyncio.Event()

    def end_streams(self, person_id: int | None = None) -> None:
        """End one person's streams, or everyone's."""
        for person in list(self._feeds) if person_id is None else [person_id]:
            self._feeds[person].ended += 1
            self.announce(person)

    async def follow(self, person_id: int, seen: int = 0) -> AsyncIterator[int]:
        """Yield each version after `seen`, skipping those that the listener was too slow for."""
        feed = self._feeds[person_id]
        ended = feed.ended
        deadline = time.monotonic() + STREAM_LIFETIME
        while feed.ended == ended and (left := deadline - time.monotonic()) > 0:
            if feed.version != seen:
                seen = feed.version
                yield seen
            else:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(left):
                        await feed.next.wait()


Updates = Annotated[Changes, service(Changes)]
