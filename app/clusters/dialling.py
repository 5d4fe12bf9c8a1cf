"""One attempt to get from a stored connection to a running worker."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, closing, nullcontext
from dataclasses import dataclass

from asyncssh import SSHClientConnection

from app.clusters import connections, keys
from app.clusters.connections import Seat
from app.db import Database
from app.errors import BatchdeckError
from app.remote import launch, ssh
from app.remote.channels import Channels, OnThisMachine, OverSsh
from app.remote.client import Worker
from app.remote.errors import LoginRefused
from app.spec.site import PATH_VARIABLES
from app.vault import Vault

# sshd drops connections at random once ten are logging in.
LOGINS_AT_ONCE = 4


@dataclass
class Line:
    """An open way to a member's account."""

    worker: Worker
    channels: Channels
    jump: SSHClientConnection | None = None
    took_second_factor: bool = False
    notice: str | None = None

    async def edit_keys(self, edit: Callable[[Worker, str], Awaitable[None]], key: str) -> None:
        await edit(self.worker, key)
        if self.jump:
            try:
                with closing(await launch.over_ssh(self.jump, keep_connection=True)) as worker:
                    await edit(worker, key)
            except BatchdeckError as error:
                self.notice = (
                    "Batchdeck cannot edit ~/.ssh/authorized_keys on the jump host. "
                    f"{error.message.rstrip('.')}. "
                    "Put its key there yourself, or it will ask for your password again."
                )


class Dialler:
    def __init__(self, db: Database, vault: Vault, *, is_demo: bool = False) -> None:
        self.obstacle = "The demo connects to no cluster." if is_demo else None
        self._db = db
        self._vault = vault
        self._turns = defaultdict[int, asyncio.Semaphore](lambda: asyncio.Semaphore(LOGINS_AT_ONCE))

    async def dial(self, seat: Seat, password: str | None, ask: ssh.Ask | None) -> Line:
        """With `ask`, the member is there, and the portal's key is installed if it was not used."""
        connection = seat.connection
        assert connection
        key = None if password else keys.private_key(self._vault, connection)
        if not (key or ask or seat.cluster.is_this_machine):
            raise LoginRefused("Batchdeck can no longer read your key. Log in again.")
        login = ssh.Login(connection.username, key, password, ask)

        # A member who is slow to answer a prompt must not hold up the others' turns.
        async with nullcontext() if ask else self._turns[seat.cluster.id]:
            line = await _open(seat, login)
        with ExitStack() as on_failure:
            on_failure.callback(line.worker.close)
            identity = await line.worker.hello(PATH_VARIABLES)
            await self._db.write(connections.record_login, connection.id, identity)
            if password or login.prompted:
                public_key = await keys.ensure_key(self._db, self._vault, connection)
                await line.edit_keys(keys.install, public_key)
            on_failure.pop_all()
        return line


async def _open(seat: Seat, login: ssh.Login) -> Line:
    if seat.cluster.is_this_machine:
        return Line(await launch.on_this_machine(), OnThisMachine())
    with ExitStack() as on_failure:
        jump = last = None
        for host in seat.cluster.route:
            jump, last = last, await ssh.connect(host, login, through=last)
            on_failure.callback(last.close)
        assert last
        worker = await launch.over_ssh(last)
        on_failure.pop_all()
    return Line(worker, OverSsh(last), jump, took_second_factor=login.prompted)
