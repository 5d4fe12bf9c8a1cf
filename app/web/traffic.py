"""Letting long background work step aside for people's requests.

Python runs one thread at a time, so a page takes many times longer beside a busy one.
"""

import asyncio
import contextlib

from starlette.types import ASGIApp, Message, Receive, Scope, Send

QUIET = 0.004  # A page's requests come in bursts.
LONGEST_WAIT = 0.5  # A request may be waiting for the very work that steps aside.


class Traffic:
    def __init__(self) -> None:
        self._under_way: set[object] = set()
        self._none = asyncio.Event()
        self._none.set()

    async def lull(self) -> None:
        """Wait for a moment when no request is being answered. Call it between short steps."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(LONGEST_WAIT):
                while True:
                    await self._none.wait()
                    await asyncio.sleep(QUIET)
                    if not self._under_way:
                        return

    def counting(self, app: ASGIApp) -> ASGIApp:
        """Middleware. A request counts until its answer begins, so that streams do not."""

        async def count(scope: Scope, receive: Receive, send: Send) -> None:
            # What is posted mostly waits for a cluster, and takes little of our time.
            if scope["type"] != "http" or scope["method"] != "GET":
                return await app(scope, receive, send)

            async def answer(message: Message) -> None:
                self._end(request)
                await send(message)

            self._under_way.add(request := object())
            self._none.clear()
            try:
                return await app(scope, receive, answer)
            finally:
                self._end(request)

        return count

    def _end(self, request: object) -> None:
        self._under_way.discard(request)
        if not self._under_way:
            self._none.set()
