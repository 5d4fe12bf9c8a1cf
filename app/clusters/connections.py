"""Members' accounts on clusters: who may use which, and what stands in the way."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sqlmodel import Session, and_, bindparam, col, func, or_, select

from app.accounts.models import Person
from app.clusters.models import Cluster, Connection, Status
from app.clusters.registry import cluster_named
from app.db import now
from app.errors import Conflict, Forbidden, Invalid
from app.remote.client import Identity

# Built once, since every page asks.
_OWN = and_(Connection.cluster_id == Cluster.id, Connection.person_id == bindparam("person"))
_SEATS = select(Cluster, Connection).outerjoin(Connection, _OWN).order_by(Cluster.name)


class NotConnected(Conflict):
    """The member, or an administrator, has something to do on the cluster's page."""


@dataclass(frozen=True)
class Seat:
    """A cluster as one member has it."""

    cluster: Cluster
    connection: Connection | None
    switched_off: bool = False  # Only "this machine" ever is.

    @property
    def key_has_changed(self) -> bool:
        return bool(self.cluster.offered_key and self.cluster.offering_host.keys)

    @property
    def key_problem(self) -> str | None:
        cluster = self.cluster
        if self.key_has_changed:
            return (
                f"The host key of {cluster.offering_host.name} has changed. Someone may be posing "
                "as the cluster, so nothing is sent there until an administrator has checked it."
            )
        if cluster.offered_key or (cluster.route and not cluster.route[0].keys):
            return f"An administrator has yet to confirm the host key of {cluster.name}."
        return None

    @property
    def has_moved(self) -> bool:
        return bool(self.connection and self.connection.cluster_revision != self.cluster.revision)

    @property
    def is_set_up(self) -> bool:
        return bool(self.connection and self.connection.has_logged_in)

    def obstacle(self, *, attended: bool = False) -> str | None:
        """Why the portal must not try to log in, if it must not."""
        name, connection = self.cluster.name, self.connection
        if self.key_problem:
            return self.key_problem
        if self.has_moved:
            return f"The address or host key of {name} has changed. Confirm it to go on."
        if attended:
            return None
        if not connection or not connection.has_logged_in:
            return f"You have not connected to {name} yet."
        if connection.status is Status.NEEDS_LOGIN:
            return connection.problem or f"Log in to {name} again."
        return None

    def usable(self) -> Connection:
        if obstacle := self.obstacle():
            raise NotConnected(obstacle)
        assert self.connection
        return self.connection


def seats_of(session: Session, person: Person) -> list[Seat]:
    def is_off(cluster: Cluster) -> bool:
        return cluster.is_this_machine and not this_machine_is_on(session, person)

    return [
        Seat(cluster, connection, switched_off=is_off(cluster))
        for cluster, connection in session.exec(_SEATS, params={"person": person.id}).all()
        if person.is_admin or not cluster.is_this_machine
    ]


def seat_at(session: Session, person: Person, cluster_name: str) -> Seat:
    for seat in seats_of(session, person):
        if seat.cluster.name == cluster_name.strip().lower():
            return seat
    cluster_named(session, cluster_name)
    raise Forbidden("Only an administrator may run jobs on the portal's own machine.")


def working_seat(session: Session, person: Person, cluster_name: str) -> Seat:
    """The seat, for running something there."""
    seat = seat_at(session, person, cluster_name)
    if seat.switched_off:
        raise Forbidden(
            "“This machine” is switched off, because someone else has connected to a cluster: "
            "a job here could read their key."
        )
    return seat


def seat_of(session: Session, connection_id: int) -> Seat:
    query = select(Cluster, Connection).join(Connection).where(Connection.id == connection_id)
    found = session.exec(query.join(Person).where(Person.active)).first()
    if not found:
        raise NotConnected("You are not connected to this cluster.")
    return Seat(*found)


def all_ids(session: Session) -> Sequence[int]:
    return session.exec(select(Connection.id)).all()


def this_machine_is_on(session: Session, person: Person) -> bool:
    in_use = or_(col(Connection.encrypted_key).is_not(None), col(Connection.home).is_not(None))
    others = select(Connection.id).where(Connection.person_id != person.id, in_use)
    return person.is_admin and not session.exec(others).first()


def prepare(session: Session, person: Person, cluster_name: str, username: str) -> Connection:
    """The member's connection, created if need be, for an attempt to log in as `username`."""
    seat = working_seat(session, person, cluster_name)
    if obstacle := seat.obstacle(attended=True):
        raise NotConnected(obstacle)
    connection = seat.connection or Connection(
        person_id=person.id, cluster_id=seat.cluster.id, cluster_revision=seat.cluster.revision
    )
    username = username.strip() or connection.username
    if not seat.cluster.is_this_machine and not re.fullmatch(r"(?a)\w[\w.@\\-]{0,99}", username):
        raise Invalid("Enter your user name on the cluster.", field="username")
    if connection.has_logged_in and username != connection.username:
        message = f"You are connected as {connection.username}. Disconnect first to change that."
        raise Conflict(message, field="username")
    connection.username = username
    session.add(connection)
    session.flush()
    return connection


def accept_move(session: Session, person: Person, cluster_name: str, revision: int) -> None:
    seat = seat_at(session, person, cluster_name)
    if seat.key_problem or revision != seat.cluster.revision:
        raise Conflict("The cluster has changed again. Look at its page once more.")
    if seat.connection:
        seat.connection.cluster_revision = revision


def record_login(session: Session, connection_id: int, identity: Identity) -> None:
    connection = session.get_one(Connection, connection_id)
    taken = select(Connection.id).where(
        Connection.cluster_id == connection.cluster_id,
        Connection.id != connection.id,
        func.lower(Connection.username) == connection.username.lower(),
        col(Connection.home).is_not(None),
        col(Connection.person_id).in_(select(Person.id).where(Person.active)),
    )
    if session.exec(taken).first():
        raise Conflict(
            f"Another member is connected as {connection.username}. Each uses their own account.",
            field="username",
        )
    connection.unix_user, connection.home = identity.user, identity.home
    connection.variables = identity.variables


def record_key(session: Session, connection_id: int, public: str, encrypted: bytes) -> None:
    connection = session.get_one(Connection, connection_id)
    connection.public_key, connection.encrypted_key = public, encrypted


def record_status(
    session: Session, connection_id: int, status: Status, problem: str | None
) -> None:
    if connection := session.get(Connection, connection_id):
        if connection.status is not status:
            connection.since = now()
        connection.status, connection.problem = status, problem


def forget(session: Session, connection_id: int) -> None:
    if connection := session.get(Connection, connection_id):
        session.delete(connection)
