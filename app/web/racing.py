"""Work that goes on in several directions, and ends together."""

import asyncio
from collections.abc import Coroutine


async def first_of(*works: Coroutine[None, None, object]) -> None:
    """Run them side by side until one returns or raises, and then stop the others."""
    tasks = [asyncio.create_task(work) for work in works]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    done.pop().result()
