import asyncio

from app.web.changes import Changes


def test_a_listener_that_is_cancelled_just_as_something_changes_stops():
    async def race(turns_between):
        changes = Changes()

        async def listen():
            async for _ in changes.follow(1):
                pass

        listening = asyncio.create_task(listen())
        await asyncio.sleep(0.01)
        changes.announce(1)
        for _ in range(turns_between):
            await asyncio.sleep(0)
        listening.cancel()
        await asyncio.wait([listening], timeout=1)
        return listening.cancelled()

    assert all(asyncio.run(race(turns)) for turns in range(4))
