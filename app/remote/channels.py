"""What a link carries beside its worker: terminals, and tunnels to ports."""

import asyncio
import contextlib
import fcntl
import os
import shlex
import signal
import struct
import subprocess
import termios
import threading
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

import asyncssh

from app.errors import Unavailable
from app.remote.client import Reader
from app.remote.errors import Unreachable
from app.remote.launch import environment_for_members

# sshd allows ten sessions a connection. The worker has one, and closed ones are freed late.
MOST_TERMINALS = 8
MOST_CHANNELS = 256  # With tunnels. JupyterLab asks for some hundred files as it loads.
# What the far end may send ahead. More would delay logs, and Ctrl-C, on a slow line.
WINDOW = 256 * 1024
CONNECT_DEADLINE = 20.0
TERM = "xterm-256color"


class Size(NamedTuple):
    columns: int
    rows: int


class Writer(Protocol):
    def write(self, data: bytes) -> None: ...
    async def drain(self) -> None: ...
    def close(self) -> None: ...


@dataclass(frozen=True)
class Pty:
    read: Callable[[int], Awaitable[bytes]]  # Gives nothing once the program has ended.
    write: Callable[[bytes], None]
    unsent: Callable[[], int]
    resize: Callable[[Size], None]


class Channels(ABC):
    """Within each block, a broken connection raises `Unreachable`."""

    def __init__(self) -> None:
        self.in_use = 0

    @asynccontextmanager
    async def terminal(
        self, argv: Sequence[str] | None, size: Size, on_full: Callable[[], None]
    ) -> AsyncIterator[Pty]:
        """Run a program, or else the login shell. If there is no room, say so and wait for it."""
        async with self._using(), self._terminal(argv, size, on_full) as pty:
            yield pty

    @asynccontextmanager
    async def tunnel(self, host: str, port: int) -> AsyncIterator[tuple[Reader, Writer]]:
        async with self._using():
            async with asyncio.timeout(CONNECT_DEADLINE):
                reader, writer = await self._connect(host, port)
            with closing(writer):
                yield reader, writer

    @asynccontextmanager
    async def _using(self) -> AsyncIterator[None]:
        if self.in_use >= MOST_CHANNELS:
            raise Unavailable(
                f"Your link carries {MOST_CHANNELS} connections already. Close some notebooks."
            )
        self.in_use += 1
        try:
            yield
        except (OSError, asyncssh.Error) as error:
            cause = str(error) or "no answer in time"
            raise Unreachable(f"The connection failed ({cause}).") from error
        finally:
            self.in_use -= 1

    @abstractmethod
    def _terminal(
        self, argv: Sequence[str] | None, size: Size, on_full: Callable[[], None]
    ) -> AbstractAsyncContextManager[Pty]: ...

    @abstractmethod
    async def _connect(self, host: str, port: int) -> tuple[Reader, Writer]: ...


class OverSsh(Channels):
    def __init__(self, connection: asyncssh.SSHClientConnection) -> None:
        super().__init__()
        self._connection = connection
        self._room = asyncio.Semaphore(MOST_TERMINALS)

    @asynccontextmanager
    async def _terminal(
        self, argv: Sequence[str] | None, size: Size, on_full: Callable[[], None]
    ) -> AsyncIterator[Pty]:
        if self._room.locked():
            on_full()
        async with self._room:
            process = await self._start(argv, size, on_full)

            async def read(most: int) -> bytes:
                data = await process.stdout.read(most)
                if not data and self._connection.is_closed():
                    raise ConnectionError("the link was closed")
                return data

            try:
                yield Pty(
                    read,
                    process.stdin.write,
                    process.channel.get_write_buffer_size,
                    lambda size: process.change_terminal_size(*size),
                )
            finally:
                # Closing alone would wait, here and in sshd, for the program to read all input.
                with contextlib.suppress(OSError):
                    process.send_signal("HUP")
                process.channel.abort()

    async def _start(
        self, argv: Sequence[str] | None, size: Size, on_full: Callable[[], None]
    ) -> asyncssh.SSHClientProcess[bytes]:
        pause = 0.5
        while True:
            try:
                return await self._connection.create_process(
                    # The member's own shell parses this. All agree on single quotes, as long
                    # as these hold no line break, backslash or exclamation mark.
                    f"exec {shlex.join(argv)}" if argv else None,
                    term_type=TERM,
                    term_size=size,
                    encoding=None,
                    stderr=asyncssh.STDOUT,
                    window=WINDOW,
                )
            except asyncssh.ChannelOpenError as error:
                if self._connection.is_closed() or error.code == asyncssh.OPEN_REQUEST_PTY_FAILED:
                    raise
            on_full()  # This site allows fewer sessions than most.
            await asyncio.sleep(pause := min(pause * 2, 15))

    async def _connect(self, host: str, port: int) -> tuple[Reader, Writer]:
        return await self._connection.open_connection(host, port, window=WINDOW)


class OnThisMachine(Channels):
    @asynccontextmanager
    async def _terminal(
        self, argv: Sequence[str] | None, size: Size, on_full: Callable[[], None]
    ) -> AsyncIterator[Pty]:
        loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
        ours, theirs = os.openpty()

        def resize(size: Size) -> None:
            fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", size.rows, size.columns, 0, 0))

        async def read(most: int) -> bytes:
            with contextlib.suppress(OSError):  # Linux reports a terminal's end as an error.
                return await reader.read(most)
            return b""

        with contextlib.ExitStack() as stack:
            incoming, outgoing = os.fdopen(ours, "rb", 0), os.fdopen(os.dup(ours), "wb", 0)
            reading, _ = await loop.connect_read_pipe(
                lambda: asyncio.StreamReaderProtocol(reader), incoming
            )
            stack.callback(reading.close)
            writing, _ = await loop.connect_write_pipe(asyncio.Protocol, outgoing)
            stack.callback(writing.abort)
            resize(size)
            stack.callback(_spawn(argv, theirs).send_signal, signal.SIGHUP)
            yield Pty(read, writing.write, writing.get_write_buffer_size, resize)

    async def _connect(self, host: str, port: int) -> tuple[Reader, Writer]:
        return await asyncio.open_connection(host, port)


def _spawn(argv: Sequence[str] | None, terminal: int) -> subprocess.Popen[bytes]:
    # Opening the terminal by name makes it the session's own, so that Ctrl-C is a signal.
    adopt = ["sh", "-c", 'exec "$@" <>"$0" >&0 2>&0', os.ttyname(terminal)]
    with os.fdopen(terminal) as stdin:
        process = subprocess.Popen(
            [*adopt, *(argv or [os.environ.get("SHELL", "bash"), "-l"])],
            stdin=stdin,
            stdout=stdin,
            cwd=Path.home(),
            env=environment_for_members() | {"TERM": TERM},
            start_new_session=True,
        )
    threading.Thread(target=process.wait, daemon=True).start()
    return process
