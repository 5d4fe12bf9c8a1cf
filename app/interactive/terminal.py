"""One shell, which the portal holds open while pages come and go."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from app.clusters.link import Link
from app.db import now
from app.errors import BatchdeckError
from app.interactive.places import Place
from app.interactive.scrollback import Scrollback
from app.interactive.sign_ins import SignIns, Visitor
from app.remote.channels import MOST_TERMINALS, Pty, Size
from app.remote.errors import Unreachable
from app.web.racing import first_of

UNWATCHED_LIFETIME = 12 * 3600.0
PIECE = 32 * 1024
MOST_UNDRAWN = 256 * 1024
MOST_UNSENT = 4 * 2**20
UNWATCHED_RATE = 2**20  # Bytes a second, so that a forgotten `yes` costs the portal little.


@dataclass(frozen=True)
class Status:
    """After "lost", a page tries again by itself. After "ended" or "moved", it waits to be told."""

    state: Literal["waiting", "open", "lost", "ended", "moved"]
    message: str = ""


_CONNECTING = Status("waiting", "Connecting…")
_FULL = Status(
    "waiting",
    f"One connection to a cluster carries {MOST_TERMINALS} terminals at most, and yours is full. "
    "This one opens as soon as you close another.",
)
_LEFT_OUT = Status("open", "The shell is not reading, so some input was left out.")


class Screen:
    """A page's end of a terminal. The page says how much it has drawn, and output waits for it."""

    def __init__(self) -> None:
        self.has_room = asyncio.Event()
        self._outbox = asyncio.Queue[bytes | Status]()
        self._shown = self._taken = self._drawn = 0  # Bytes, since the start.

    def tell(self, status: Status) -> None:
        self._outbox.put_nowait(status)

    def show(self, data: bytes) -> None:
        self._outbox.put_nowait(data)
        self._shown += len(data)
        self._measure_room()

    async def take(self) -> bytes | Status:
        if isinstance(item := await self._outbox.get(), bytes):
            self._taken += len(item)
        return item

    def drawn(self, count: int) -> None:
        # A page that claimed more than it was sent could have output pile up here.
        self._drawn = min(self._drawn + count, self._taken)
        self._measure_room()

    def _measure_room(self) -> None:
        if self._shown - self._drawn < MOST_UNDRAWN:
            self.has_room.set()
        else:
            self.has_room.clear()


class Terminal:
    """One page watches at a time, since a shell has only one size."""

    def __init__(
        self, place: Place, visitor: Visitor, size: Size, on_end: Callable[[], None]
    ) -> None:
        self.place = place
        self.opened_at = now()
        self.status = _CONNECTING
        self._visitor = visitor
        self._size = size
        self._on_end = on_end
        self._pty: Pty | None = None
        self._screen: Screen | None = None
        self._scrollback = Scrollback()
        self._is_full = False
        self._page_changed = asyncio.Event()
        self._closed = asyncio.Event()

    async def run(self, link: Link, sign_ins: SignIns) -> None:
        ending = Status("ended", "The shell has ended.")
        try:
            await first_of(self._relay(link), self._supervise(sign_ins), self._closed.wait())
        except Unreachable as error:
            ending = Status("ended" if self.status is _CONNECTING else "lost", error.message)
        except BatchdeckError as error:
            ending = Status("ended", error.message)
        finally:
            self._pty = None
            self._tell(ending)
            self._on_end()

    def close(self) -> None:
        self._closed.set()

    def attach(self, visitor: Visitor, size: Size) -> Screen:
        if earlier := self._screen:
            earlier.tell(Status("moved", "This shell is now shown in another tab."))
            self.detach(earlier)
        self._visitor, self._screen = visitor, Screen()
        self._page_changed.set()
        self._tell(self.status)
        if self._pty:
            self._screen.show(self._scrollback.replay())
        if self._scrollback.is_cut:
            # What is kept may not make a whole screen. A change of size has programs redraw it.
            self._resize(Size(size.columns, size.rows + 1))
            self._size = size
            asyncio.get_running_loop().call_later(0.3, lambda: self._resize(self._size))
        else:
            self._resize(size)
        return self._screen

    def detach(self, screen: Screen) -> None:
        if screen is self._screen:
            self._screen = None
            screen.has_room.set()
            self._page_changed.set()

    def type(self, screen: Screen, data: bytes) -> None:
        if screen is not self._screen or not self._pty:
            return
        was_full, self._is_full = self._is_full, self._pty.unsent() > MOST_UNSENT
        if not self._is_full:
            with contextlib.suppress(OSError):  # Its end is about to be noticed.
                self._pty.write(data)
        elif not was_full:
            screen.tell(_LEFT_OUT)

    def resize(self, screen: Screen, size: Size) -> None:
        if screen is self._screen:
            self._resize(size)

    def _resize(self, size: Size) -> None:
        self._size = size
        if self._pty:
            with contextlib.suppress(OSError):
                self._pty.resize(size)

    def _tell(self, status: Status) -> None:
        self.status = status
        if self._screen:
            self._screen.tell(status)

    async def _relay(self, link: Link) -> None:
        await link.ready(
            lambda why: self._tell(Status("waiting", f"Waiting for the cluster. {why}"))
        )
        self._tell(_CONNECTING)
        channels = (await link.line()).channels
        async with channels.terminal(self.place.argv, self._size, lambda: self._tell(_FULL)) as pty:
            self._pty = pty
            self._resize(self._size)
            self._tell(Status("open"))
            if self._screen:
                self._screen.show(b"")  # A page takes the first output for the replay.
            while data := await pty.read(PIECE):
                self._scrollback.add(data)
                if screen := self._screen:
                    screen.show(data)
                    await screen.has_room.wait()
                else:
                    await asyncio.sleep(len(data) / UNWATCHED_RATE)

    async def _supervise(self, sign_ins: SignIns) -> None:
        """End with its job, with the sign-in that used it last, or when no page comes back."""
        while self._screen or self._pty:  # Nobody waits any more for one that never opened.
            self._page_changed.clear()
            try:
                async with asyncio.timeout(None if self._screen else UNWATCHED_LIFETIME):
                    watching = sign_ins.watch(self._visitor, self.place.check)
                    await first_of(watching, self._page_changed.wait())
            except TimeoutError:
                return
