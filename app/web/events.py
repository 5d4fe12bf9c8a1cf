"""The stream of server-sent events that each open page holds.

FastAPI's own takes 25 kB more for each stream, and a lab has hundreds open.
"""

import asyncio
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from fastapi.responses import StreamingResponse
from fastapi.sse import KEEPALIVE_COMMENT, format_sse_event
from starlette.types import Receive, Scope, Send

from app.web.racing import first_of

PING_EVERY = 15.0  # Proxies drop a stream that stays silent.


def event(name: str, data: object) -> bytes:
    return format_sse_event(event=name, data_str=json.dumps(data))


class EventStream(StreamingResponse):
    media_type = "text/event-stream"

    def __init__(self, events: AsyncGenerator[bytes]) -> None:
        super().__init__(events, headers={"X-Accel-Buffering": "no"})  # For nginx.
        self._events = events

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def write(body: bytes, *, more: bool = True) -> None:
            await send({"type": "http.response.body", "body": body, "more_body": more})

        async def relay() -> None:
            async for body in self._events:
                await write(body)

        async def ping_until_left() -> None:
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(PING_EVERY):
                        return await self.listen_for_disconnect(receive)
                await write(KEEPALIVE_COMMENT)

        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        async with aclosing(self._events):
            await first_of(relay(), ping_until_left())
        await write(b"", more=False)  # Only now, so that no ping can follow it.
