"""The stream of server-sent events that each open page holds.

FastAPI's own takes twice the memory for each stream, and a lab has hundreds open.
"""

import asyncio
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing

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
        async with aclosing(self._events):
            await first_of(self.stream_response(send), self._ping_until_left(receive, send))

    async def _ping_until_left(self, receive: Receive, send: Send) -> None:
        while True:
            try:
                async with asyncio.timeout(PING_EVERY):
                    return await self.listen_for_disconnect(receive)
            except TimeoutError:
                ping = {"type": "http.response.body", "body": KEEPALIVE_COMMENT, "more_body": True}
                await send(ping)
