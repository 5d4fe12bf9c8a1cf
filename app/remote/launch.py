"""Starting the worker in a member's login environment, over SSH or on this machine."""

import asyncio
import contextlib
import os
import socket
import subprocess
import threading
from collections.abc import Awaitable, Callable
from pathlib import Path

import asyncssh

from app.remote.client import Reader, Worker, Writer
from app.remote.errors import Unreachable, WorkerFailed

START_DEADLINE = 40.0

_SOURCE = Path(__file__).with_name("worker.py").read_bytes() + b"".join(
    b"learn(%r)\n" % module.read_bytes()
    for module in sorted(Path(__file__).with_name("filing").glob("[a-z]*.py"))
)
_READY = b"BATCHDECK-READY"

# Start-up files may print or `read`. So frames travel on descriptors of their own, and the
# source follows only once this has spoken, after blank lines for `read` to swallow.
_BOOT = (
    'import os;os.write(4,b"BATCHDECK"+b"-READY");f=os.fdopen(3,"rb");'
    "exec(f.read(int(next(l for l in f if l.strip()))));main(f)"
)
_PYTHON = 'command -v python3 >&2 || echo python3 was not found >&4; exec python3 -ISc "$0"'


def _start_command(bash_options: str, inner: str) -> str:
    # The member's own shell parses this first. Bash, dash, tcsh, zsh and fish agree on
    # single quotes and on little else, so the redirections are left to sh.
    outer = f'exec bash {bash_options} "$0" "$1" 3<&0 4>&1 </dev/null >&2'
    return f"exec sh -c '{outer}' '{inner}' '{_BOOT}'"


_START_COMMANDS = (
    _start_command("-lc", _PYTHON),
    # For a .bash_profile that hands over to another shell, and so never comes back.
    _start_command("-c", f". /etc/profile; {_PYTHON}"),
)

# A started command's output and input, and the way to be rid of it.
Channel = tuple[Reader, Writer, Callable[[], None]]


async def over_ssh(
    connection: asyncssh.SSHClientConnection, *, keep_connection: bool = False
) -> Worker:
    """Start a worker. Unless told to keep it, it takes `connection` with it when it closes."""

    async def start(command: str) -> Channel:
        # Without encoding=None, one invalid byte closes the whole connection.
        process = await connection.create_process(command, encoding=None, stderr=asyncssh.DEVNULL)
        return process.stdout, process.stdin, process.close

    try:
        reader, writer, close_channel = await _launch(start)
    except (OSError, asyncssh.Error) as error:
        cause = str(error) or "no answer in time"
        raise Unreachable(f"The connection broke just after logging in ({cause}).") from error
    return Worker(reader, writer, close_channel if keep_connection else connection.close)


def environment_for_members() -> dict[str, str]:
    return {k: v for k, v in os.environ.items() if not k.startswith("BATCHDECK_")}


async def on_this_machine() -> Worker:
    def run(command: str, channel: socket.socket) -> None:
        with channel:
            process = subprocess.Popen(
                ["sh", "-c", command],
                stdin=channel.fileno(),
                stdout=channel.fileno(),
                stderr=subprocess.DEVNULL,
                cwd=Path.home(),
                env=environment_for_members(),
                start_new_session=True,
            )
        process.wait()

    async def start(command: str) -> Channel:
        ours, theirs = socket.socketpair()
        threading.Thread(target=run, args=(command, theirs), daemon=True).start()
        reader, writer = await asyncio.open_unix_connection(sock=ours)
        return reader, writer, writer.close

    return Worker(*await _launch(start))


async def _launch(start: Callable[[str], Awaitable[Channel]]) -> Channel:
    for command in _START_COMMANDS:
        async with asyncio.timeout(START_DEADLINE):
            reader, writer, close = await start(command)
        try:
            async with asyncio.timeout(START_DEADLINE):
                printed = await _wait_until_ready(reader, writer)
        except TimeoutError:
            close()
            raise WorkerFailed(
                f"Your shell was still starting after {START_DEADLINE:.0f} seconds. Something in "
                "~/.bashrc (or your shell's own start-up file) waits for input or starts another "
                "shell. Put it after a line that returns in non-interactive shells, such as "
                "`[[ $- == *i* ]] || return`, and connect again. If you changed nothing there, "
                "the cluster's file system may be stalling."
            ) from None
        if printed.endswith(_READY):
            writer.write(b"%d\n%s" % (len(_SOURCE), _SOURCE))
            return reader, writer, close
        close()
    raise WorkerFailed(
        "Your shell ended before Batchdeck could start. It needs bash and Python 3.6 or later "
        "as `python3`, and a ~/.bashrc that neither exits nor starts another shell. "
        f"The last output was: {printed.decode(errors='replace').strip() or 'nothing'}"
    )


async def _wait_until_ready(reader: Reader, writer: Writer) -> bytes:
    """The last that was printed, up to the ready sign or the end of the output."""
    with contextlib.suppress(BrokenPipeError):
        writer.write(b"\n" * 64)
    printed = b""
    with contextlib.suppress(ConnectionResetError):
        while _READY not in printed and (chunk := await reader.read(65536)):
            printed = printed[-300:] + chunk
    return b"".join(printed.partition(_READY)[:2])[-300:]
