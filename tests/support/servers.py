"""An SSH server and a breakable relay, both in the test's own process."""

import asyncio
import contextlib
import os
import threading

import asyncssh

from app.remote.ssh import public_line

PASSWORD = "cluster-password"
CODE = "424242"
DUO = "Duo two-factor login\n\n 1. Duo Push to XXX-XXX-1234"


class InThread:
    """A server on loopback, with an event loop of its own."""

    host = "127.0.0.1"
    port = 0

    def __enter__(self):
        started = threading.Event()

        async def main():
            self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
            await self._open()
            started.set()
            await self._stop.wait()
            await self._close()

        self._thread = threading.Thread(target=asyncio.run, args=(main(),), daemon=True)
        self._thread.start()
        started.wait()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()

    def _call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _open(self):
        self._server = await self._listen()
        self.port = self._server.sockets[0].getsockname()[1]

    async def _close(self):
        self._server.close()
        await self._drop()

    def drop_connections(self):
        self._call(self._drop())

    def go_down(self):
        self._call(self._close())

    def come_back(self):
        self._call(self._open())


class SshServer(InThread):
    """Runs commands through `shell -c` in `home`, as sshd does."""

    def __init__(self, home, *, shell="bash", second_factor=False, password_by_prompt=False):
        self.home, self.shell = home, shell
        self.second_factor, self.password_by_prompt = second_factor, password_by_prompt
        self.key = asyncssh.generate_private_key("ssh-ed25519")
        self.connections = set()
        self.attempts = self.commands = 0
        self.passwords_seen = []
        self._processes = []
        home.mkdir(exist_ok=True)

    @property
    def host_key(self):
        return public_line(self.key)

    @property
    def authorized_keys(self):
        return self.home / ".ssh" / "authorized_keys"

    def change_host_key(self, kind="ssh-ed25519"):
        self.go_down()
        self.key = asyncssh.generate_private_key(kind)
        self.come_back()

    async def _listen(self):
        return await asyncssh.listen(
            self.host,
            self.port,
            server_factory=lambda: _Login(self),
            server_host_keys=[self.key],
            process_factory=self._run,
            encoding=None,
        )

    async def _drop(self):
        for connection in list(self.connections):
            connection.abort()
        for process in self._processes:
            process.stdin.close()
        await asyncio.gather(*(process.wait() for process in self._processes))

    async def _run(self, channel):
        self.commands += 1
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            *(self.shell, "-c", channel.command),
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            cwd=self.home,
            # Bash reads ~/.bashrc when it sees that sshd started it.
            env={"HOME": str(self.home), "PATH": os.environ["PATH"], "SSH_CLIENT": "127.0.0.1 1 2"},
            start_new_session=True,
        )
        self._processes.append(process)
        feeding = asyncio.create_task(_copy(channel.stdin, process.stdin, close=True))
        try:
            await asyncio.gather(
                _copy(process.stdout, channel.stdout), _copy(process.stderr, channel.stderr)
            )
            channel.exit(await process.wait())
        finally:
            feeding.cancel()


async def _copy(reader, writer, close=False):
    try:
        with contextlib.suppress(OSError, asyncssh.Error):
            while data := await reader.read(65536):
                writer.write(data)
                await writer.drain()
    finally:
        if close:
            writer.close()


class _Login(asyncssh.SSHServer):
    """A key or the password; then, if the server wants it, an empty round and a code."""

    def __init__(self, server):
        self._server = server
        self._first_passed = False

    def connection_made(self, connection):
        self._connection = connection
        self._server.connections.add(connection)
        self._server.attempts += 1

    def connection_lost(self, error):
        self._server.connections.discard(self._connection)

    def connection_requested(self, host, port, *_):
        return host == "127.0.0.1"

    def public_key_auth_supported(self):
        return not self._first_passed

    def password_auth_supported(self):
        return not self._first_passed and not self._server.password_by_prompt

    def kbdint_auth_supported(self):
        return self._first_passed or self._server.password_by_prompt

    def validate_public_key(self, username, key):
        path = self._server.authorized_keys
        return self._first(path.exists() and public_line(key).encode() in path.read_bytes())

    def validate_password(self, username, password):
        self._server.passwords_seen.append(password)
        return self._first(password == PASSWORD)

    def _first(self, passed):
        self._first_passed = passed and bool(self._server.second_factor)
        return passed and not self._server.second_factor

    def get_kbdint_challenge(self, username, lang, submethods):
        if self._first_passed:
            return "", DUO, "", []
        return "", "", "", [("Password: ", False)]

    def validate_kbdint_response(self, username, responses):
        if not self._first_passed:
            passed = self.validate_password(username, responses[0])
            return passed or (self._first_passed and self.get_kbdint_challenge(username, "", ""))
        if not responses and self._server.second_factor == "push":
            return asyncio.Future()  # Nobody ever approves it.
        if not responses:
            return "", "", "", [("Passcode or option (1-1): ", True)]
        return list(responses) == [CODE]


class Relay(InThread):
    """Passes bytes to a server on loopback, until told to cut the line at an exact byte."""

    def __init__(self, target):
        self._target = target
        self._writers = set()
        self._cut_after = {}
        self.host_key = target.host_key
        self.passed = {"up": 0, "down": 0}
        self.hangs = False  # While set, connections stay open and carry nothing.

    def cut_after(self, direction, count):
        self._cut_after = {direction: self.passed[direction] + count}

    async def _listen(self):
        return await asyncio.start_server(self._relay, self.host, self.port)

    async def _drop(self):
        for writer in self._writers:
            writer.close()

    async def _relay(self, reader, writer):
        try:
            far_reader, far_writer = await asyncio.open_connection(self.host, self._target.port)
        except ConnectionRefusedError:
            writer.close()
            return
        self._writers |= {writer, far_writer}
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.gather(
                self._pass("up", reader, far_writer), self._pass("down", far_reader, writer)
            )

    async def _pass(self, direction, reader, writer):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while data := await reader.read(65536):
                while self.hangs:  # noqa: ASYNC110 (it is set from another thread)
                    await asyncio.sleep(0.02)
                room = self._cut_after.get(direction, float("inf")) - self.passed[direction]
                if len(data) >= room:
                    writer.write(data[:room])
                    self._cut_after = {}
                    await self._drop()
                    return
                self.passed[direction] += len(data)
                writer.write(data)
                await writer.drain()
