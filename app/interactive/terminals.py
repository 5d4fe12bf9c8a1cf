"""All members' open terminals."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from itertools import count
from typing import Annotated

from app.accounts.models import Person
from app.clusters.links import Links
from app.errors import Conflict
from app.interactive.places import Place
from app.interactive.sign_ins import SignIns, Visitor
from app.interactive.terminal import Terminal
from app.remote.channels import Size
from app.web.changes import Changes
from app.web.services import service

MOST_PER_MEMBER = 32


class Terminals:
    def __init__(self, links: Links, sign_ins: SignIns, changes: Changes) -> None:
        self._links = links
        self._sign_ins = sign_ins
        self._changes = changes
        self._open = defaultdict[int, dict[str, Terminal]](dict)  # By member, then by address.
        self._tasks: set[asyncio.Task[None]] = set()

    def of(self, person: Person) -> list[Terminal]:
        return list(self._open[person.id].values())

    def at(self, place: Place, visitor: Visitor, size: Size) -> Terminal:
        """The visitor's terminal there, opened if need be. Attach to it before anything awaits."""
        own = self._open[visitor.person.id]
        if place.url in own:
            return own[place.url]
        if len(own) >= MOST_PER_MEMBER:
            raise Conflict(f"You have {MOST_PER_MEMBER} terminals open. Close one first.")

        def forget() -> None:
            del own[place.url]
            self._changes.announce(visitor.person.id)

        terminal = own[place.url] = Terminal(place, visitor, size, on_end=forget)
        task = asyncio.create_task(terminal.run(self._links.of(place.connection), self._sign_ins))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        self._changes.announce(visitor.person.id)
        return terminal

    def unused(self, person: Person, url_of: Callable[[int], str], after: int = 0) -> str:
        """The address of a further terminal in the same place."""
        urls = map(url_of, count(after + 1))
        return next(url for url in urls if url not in self._open[person.id])

    def close(self, person: Person, url: str) -> None:
        if terminal := self._open[person.id].get(url):
            terminal.close()

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)


OpenTerminals = Annotated[Terminals, service(Terminals)]
