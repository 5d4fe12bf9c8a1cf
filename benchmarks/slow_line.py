"""A relay on loopback that behaves like a line of 100 Mbit/s with a 20 ms round trip."""

import asyncio
import contextlib
import time

from tests.support.servers import Relay

BYTES_A_SECOND = 100e6 / 8
ONE_WAY = 0.010


class SlowLine(Relay):
    """Its queue has no limit, so whoever sends too much ahead pays for it in delay."""

    async def _pass(self, direction, reader, writer):
        under_way = asyncio.Queue()

        async def deliver():
            while packet := await under_way.get():
                arrival, data = packet
                await asyncio.sleep(arrival - time.monotonic())
                writer.write(data)

        delivering, free_at = asyncio.create_task(deliver()), 0
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while data := await reader.read(16384):
                free_at = max(free_at, time.monotonic()) + len(data) / BYTES_A_SECOND
                under_way.put_nowait((free_at + ONE_WAY, data))
            under_way.put_nowait(None)
            await delivering
