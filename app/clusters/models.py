from datetime import datetime
from enum import StrEnum

from sqlalchemy import JSON, UniqueConstraint
from sqlmodel import Field

from app.db import Row, now
from app.remote.ssh import Host


class Cluster(Row, table=True):
    name: str = Field(unique=True)
    profile: str

    host: str | None = None  # None for the portal's own machine.
    port: int = 22
    host_keys: list[str] = Field(default_factory=list, sa_type=JSON)
    jump_host: str | None = None
    jump_port: int = 22
    jump_keys: list[str] = Field(default_factory=list, sa_type=JSON)

    # A key that a host presented and nobody has confirmed. While there is one, nothing connects.
    offered_key: str | None = None
    offered_by_jump: bool = False
    # Goes up when the address or a key changes. Each member confirms the new one.
    revision: int = 1

    @property
    def is_this_machine(self) -> bool:
        return self.host is None

    @property
    def route(self) -> list[Host]:
        """The hosts to log in to, in order."""
        hosts = [Host(self.host, self.port, self.host_keys)] if self.host else []
        if self.jump_host:
            hosts.insert(0, Host(self.jump_host, self.jump_port, self.jump_keys, is_jump=True))
        return hosts

    @property
    def offering_host(self) -> Host:
        return self.route[0 if self.offered_by_jump else -1]


class Status(StrEnum):
    CONNECTED = "connected"
    UNREACHABLE = "unreachable"  # The portal keeps trying.
    NEEDS_LOGIN = "needs_login"  # The portal waits for the member.


class Connection(Row, table=True):
    """A member's account on a cluster."""

    __table_args__ = (UniqueConstraint("person_id", "cluster_id"), {"sqlite_autoincrement": True})

    person_id: int = Field(foreign_key="person.id")
    cluster_id: int = Field(foreign_key="cluster.id")
    cluster_revision: int
    username: str = ""
    public_key: str | None = None
    encrypted_key: bytes | None = None

    status: Status = Status.NEEDS_LOGIN
    problem: str | None = None
    since: datetime = Field(default_factory=now)
    created_at: datetime = Field(default_factory=now)

    # Learnt at login.
    unix_user: str = ""
    home: str | None = None
    variables: dict[str, str] = Field(default_factory=dict, sa_type=JSON)

    # The scheduler's last answer, and its complaint if the last question got none.
    checked_at: datetime | None = None
    scheduler_problem: str | None = None
    excess: str | None = None  # Ends the sentence “Your account…”, if it reports too much.

    # The span of the member's past that accounting has been asked about.
    history_from: datetime | None = None
    history_until: datetime | None = None
    history_problem: str | None = None
    has_accounting: bool = True

    @property
    def has_logged_in(self) -> bool:
        return self.home is not None


class Survey(Row, table=True):
    """What the cluster last reported to one member."""

    connection_id: int = Field(foreign_key="connection.id", unique=True, ondelete="CASCADE")
    inventory: str
