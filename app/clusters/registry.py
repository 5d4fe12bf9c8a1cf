"""The lab's clusters and the host keys that it trusts. Only administrators change these."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy.exc import IntegrityError
from sqlmodel import Session, delete, select

from app.clusters.models import Cluster, Connection
from app.db import Database
from app.errors import Conflict, Invalid, NotFound
from app.remote import ssh

THIS_MACHINE = "this-machine"


@dataclass(frozen=True)
class Address:
    host: str
    port: int = 22
    jump_host: str | None = None
    jump_port: int = 22

    @classmethod
    def parse(cls, host: str, port: str, jump: str) -> Address:
        name, number = _host_and_port(host, "host", port)
        if not jump.strip():
            return cls(name, number)
        return cls(name, number, *_host_and_port(jump, "jump"))

    @property
    def first_host(self) -> ssh.Host:
        return Cluster(**vars(self)).route[0]


def _host_and_port(text: str, field: str, port: str = "") -> tuple[str, int]:
    label = r"[a-z0-9_][a-z0-9_-]{0,62}"
    match = re.fullmatch(
        rf"(?:ssh[ :/]+)?(?:({label}(?:\.{label})*)\.?|\[([0-9a-f:]+)])(?::([0-9]+))?/?",
        text.strip().lower()[:300],
    )
    if not match:
        advice = " Leave out the user name: each member gives their own." if "@" in text else ""
        raise Invalid(f"Enter a host name, such as login.example.org.{advice}", field=field)
    number = match[3] or port.strip() or "22"
    if not re.fullmatch(r"[0-9]{1,5}", number) or not 0 < int(number) < 65536:
        raise Invalid("A port is a number from 1 to 65535.", field=field if match[3] else "port")
    return match[1] or match[2], int(number)


def all_clusters(session: Session) -> Sequence[Cluster]:
    return session.exec(select(Cluster).order_by(Cluster.name)).all()


def find_cluster(session: Session, name: str) -> Cluster | None:
    return session.exec(select(Cluster).where(Cluster.name == name.strip().lower())).first()


def cluster_named(session: Session, name: str) -> Cluster:
    if not (cluster := find_cluster(session, name)):
        raise NotFound(f"There is no cluster called “{name}”.", field="cluster")
    return cluster


def add_cluster(session: Session, name: str, profile: str, address: Address) -> Cluster:
    name = name.strip().lower()
    if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,39}", name):
        raise Invalid("Use up to 40 letters (a to z), digits and dashes.", field="name")
    if name in ("new", THIS_MACHINE) or find_cluster(session, name):
        raise Conflict(f"The name “{name}” is taken. Choose another.", field="name")
    session.add(cluster := Cluster(name=name, profile=profile, **vars(address)))
    session.flush()
    return cluster


def ensure_this_machine(session: Session) -> Cluster:
    if not (cluster := find_cluster(session, THIS_MACHINE)):
        session.add(cluster := Cluster(name=THIS_MACHINE, profile="workstation"))
        session.flush()
    return cluster


def move_cluster(session: Session, name: str, address: Address) -> Cluster:
    cluster = cluster_named(session, name)
    if cluster.is_this_machine:
        raise Conflict("This machine has no address to change.")
    if Address(cluster.host or "", cluster.port, cluster.jump_host, cluster.jump_port) != address:
        forgotten: dict[str, object] = {"host_keys": [], "jump_keys": [], "offered_key": None}
        cluster.sqlmodel_update(vars(address) | forgotten)
        cluster.revision += 1
    return cluster


def remove_cluster(session: Session, name: str) -> None:
    cluster = cluster_named(session, name)
    session.exec(delete(Connection).filter_by(cluster_id=cluster.id, encrypted_key=None))
    session.delete(cluster)
    try:
        session.flush()
    except IntegrityError:
        raise Conflict(f"{name} has jobs or connected members, so it stays.") from None


async def look_up_key(db: Database, cluster: Cluster) -> None:
    """Ask the first host for its key. One behind a jump host shows its own at the first login."""
    if cluster.is_this_machine:
        return
    first = cluster.route[0]
    key = await ssh.fetch_host_key(first)
    await db.write(offer_key, cluster.id, None if key in first.keys else key, first.is_jump)


def offer_key(session: Session, cluster_id: int, key: str | None, by_jump: bool) -> None:
    cluster = session.get_one(Cluster, cluster_id)
    cluster.offered_key, cluster.offered_by_jump = key, by_jump


def trust_offered_key(session: Session, name: str, fingerprint: str) -> Cluster:
    cluster = cluster_named(session, name)
    if not cluster.offered_key or ssh.fingerprint(cluster.offered_key) != fingerprint.strip():
        raise Conflict("That is not the fingerprint of the key that the host presents.")
    if cluster.offering_host.keys:
        cluster.revision += 1
    if cluster.offered_by_jump:
        cluster.jump_keys = [cluster.offered_key]
    else:
        cluster.host_keys = [cluster.offered_key]
    cluster.offered_key = None
    return cluster
