"""All members' links, and the acts of connecting and disconnecting."""

import asyncio
import logging
from collections.abc import Callable
from typing import Annotated

from app.accounts import audit
from app.accounts.models import Act, Person
from app.clusters import connections, keys
from app.clusters.connections import Seat
from app.clusters.dialling import Dialler
from app.clusters.link import Link
from app.clusters.models import Connection
from app.db import Database
from app.errors import NotFound
from app.vault import Vault
from app.web.changes import Changes
from app.web.services import service
from app.web.throttle import Throttle

log = logging.getLogger(__name__)

TIDY_EVERY = 5.0


class Links:
    def __init__(self, db: Database, vault: Vault, changes: Changes, *, is_demo: bool) -> None:
        self._db = db
        self._vault = vault
        self._changes = changes
        self._dialler = Dialler(db, vault, is_demo=is_demo)
        self._links: dict[int, Link] = {}
        self._logins = Throttle("5 per 10 minutes")
        self.on_login: list[Callable[[Seat], object]] = []
        self.on_disconnect: list[Callable[[int], object]] = []

    def of(self, connection: Connection) -> Link:
        if connection.id not in self._links:
            self._links[connection.id] = Link(
                connection,
                self._db,
                self._dialler,
                self._changes,
                on_untrusted_key=lambda: self.close(cluster_id=connection.cluster_id),
                on_login=self._logged_in,
            )
        return self._links[connection.id]

    def state(self, seat: Seat) -> str:
        """One word for where the member stands with the cluster."""
        if seat.switched_off:
            return "switched_off"
        if seat.key_problem:
            return "host_key_unconfirmed"
        if not seat.connection:
            return "disconnected"
        if seat.has_moved:
            return "changed"
        if (link := self.of(seat.connection)).is_logging_in:
            return "prompting" if link.prompt else "connecting"
        return seat.connection.status if seat.is_set_up else "disconnected"

    async def connect(
        self, person: Person, cluster: str, username: str, password: str | None, patience: float
    ) -> None:
        """Log in with the password, or else with the portal's key."""
        connection = await self._db.write(connections.prepare, person, cluster, username)
        # Clusters ban an address after failed logins, and all members share ours.
        self._logins.attempt(str(person.id), str(connection.cluster_id))
        await self.of(connection).log_in(password, patience)

    async def answer(self, seat: Seat, answers: list[str], patience: float) -> None:
        if not seat.connection:
            raise NotFound("There is no login under way.")
        await self.of(seat.connection).answer(answers, patience)

    async def make_key(self, person: Person, cluster: str, username: str) -> str:
        """The public key, for a member who installs it themselves."""
        connection = await self._db.write(connections.prepare, person, cluster, username)
        return await keys.ensure_key(self._db, self._vault, connection)

    async def disconnect(self, seat: Seat, *, leave_key: bool = False) -> None:
        if not (connection := seat.connection):
            return
        link = self.of(connection)
        if connection.public_key and connection.has_logged_in and not leave_key:
            await (await link.line()).edit_keys(keys.uninstall, connection.public_key)
        await self._db.write(connections.forget, connection.id)
        text = f"Disconnected from {seat.cluster.name}."
        await self._db.write(audit.record, connection.person_id, Act.CONNECTION, text)
        self.drop(connection.id)

    def drop(self, connection_id: int) -> None:
        """Let go of a connection that no longer exists."""
        if link := self._links.pop(connection_id, None):
            link.close()
            link.wake()
        for listener in self.on_disconnect:
            listener(connection_id)

    def close(self, *, person_id: int | None = None, cluster_id: int | None = None) -> None:
        """Close a person's links, a cluster's, or all. Each reopens if nothing forbids it."""
        for link in self._links.values():
            if person_id in (None, link.person_id) and cluster_id in (None, link.cluster_id):
                link.close()
                link.wake()

    def close_idle(self) -> None:
        for link in self._links.values():
            link.close_if_idle()

    async def keep_tidy(self) -> None:
        while True:
            await asyncio.sleep(TIDY_EVERY)
            self.close_idle()
            try:
                await self._drop_orphans()
            except Exception:
                log.exception("Tidying the links failed")

    async def _drop_orphans(self) -> None:
        """`batchdeck user reset` deletes connections from another process."""
        known = {link.connection_id: link.person_id for link in self._links.values()}
        for connection_id in known.keys() - await self._db.read(connections.all_ids):
            self._changes.end_streams(known[connection_id])
            self.drop(connection_id)

    def _logged_in(self, seat: Seat) -> None:
        self._logins.forgive(str(seat.usable().person_id), str(seat.cluster.id))
        for listener in self.on_login:
            listener(seat)


MemberLinks = Annotated[Links, service(Links)]
