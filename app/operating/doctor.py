"""A check-up of the installation and of a cluster. Each failure says what to mend."""

import shutil
import socket
import sqlite3
import stat
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from sqlmodel import Session

from app.accounts import people
from app.clusters import connections, registry
from app.clusters.connections import Seat
from app.clusters.dialling import Dialler
from app.clusters.profiles import Profiles
from app.db import Database, now
from app.errors import BatchdeckError, Invalid
from app.operating import serving
from app.operating.backups import damage_in, existing_database
from app.operating.rotation import encrypted_values
from app.remote import ssh
from app.remote.client import Worker
from app.remote.commands import Command
from app.schedulers.base import Scheduler
from app.settings import Settings
from app.spec.site import Target
from app.vault import Sealed, Vault, secret_path

LEAST_FREE = 2**30
MOST_SKEW = 120


@dataclass(frozen=True)
class Check:
    subject: str
    problem: str | None = None


async def examine(
    settings: Settings, cluster: str | None, person: str | None
) -> AsyncIterator[Check]:
    """With a `person`, it also logs in to the cluster with their key, and only reads there."""
    if person and not cluster:
        raise Invalid(f"Name the cluster to log in to: batchdeck doctor CLUSTER --as {person}")
    yield (database := _database(existing_database(settings)))
    if database.problem:
        return
    with closing(Database(settings)) as db:
        with db.reading() as session:
            for check in _installation(settings, session):
                yield check
        if cluster:
            async for check in _cluster(settings, db, cluster, person):
                yield check


def _database(path: Path) -> Check:
    """Past SQLAlchemy and the migrations, which a damaged one would stop."""
    try:
        with closing(sqlite3.connect(path, timeout=30)) as database:
            damage = damage_in(database)
    except sqlite3.OperationalError as error:
        return Check("Database", f"It cannot be opened ({error}). Run this as the portal's user.")
    except sqlite3.DatabaseError as error:
        damage = str(error)
    return Check("Database", damage and f"It is damaged ({damage}). Restore a backup.")


def _installation(settings: Settings, session: Session) -> Iterator[Check]:
    def way_in() -> None:
        serving.check_exposure(settings, socket.getaddrinfo(settings.host, None)[0][4][0])
        serving.server_options(settings)
        if settings.proxies and not (settings.url or "").startswith("https://"):
            raise Invalid("Set BATCHDECK_URL to the proxy's https:// address, which links use.")

    def disk() -> None:
        if (free := shutil.disk_usage(settings.data_dir).free) < LEAST_FREE:
            raise Invalid(f"Only {free // 2**20} MB are free for {settings.data_dir}. Make room.")

    def secret() -> None:
        # Opening the vault would put a new secret where the lost one belongs.
        if not (path := secret_path(settings)).exists() and any(encrypted_values(session)):
            raise Invalid(f"{path} is missing. Put it back, or check BATCHDECK_SECRET_FILE.")
        vault = Vault(settings)
        if stat.S_IMODE(path.stat().st_mode) & 0o077:
            raise Invalid(f"Others can read it. Run: chmod 600 {path}")
        try:
            for row, field in encrypted_values(session):
                vault.decrypt(getattr(row, field))
        except Sealed:
            raise Invalid(
                "It does not open all that is stored. Put the earlier secret back, "
                "or have members reconnect and enter theirs again."
            ) from None

    def profiles() -> None:
        known = Profiles(settings)
        for cluster in registry.all_clusters(session):
            known.named(cluster.profile)

    def administrator() -> None:
        if not people.administrators(session):
            raise Invalid("There is none. Run: batchdeck user add NAME --role admin")

    for check in (way_in, disk, secret, profiles, administrator):
        yield _try(check.__name__.replace("_", " ").capitalize(), check)


def _try(subject: str, check: Callable[[], None]) -> Check:
    try:
        check()
    except (BatchdeckError, OSError) as error:
        return Check(subject, str(error))
    return Check(subject)


async def _cluster(
    settings: Settings, db: Database, name: str, person: str | None
) -> AsyncIterator[Check]:
    cluster = await db.read(registry.cluster_named, name)
    subject = "Host key"
    try:
        for host in cluster.route[:1]:
            if await ssh.fetch_host_key(host) not in host.keys:
                raise Invalid(f"It is new or unconfirmed. Check it at /clusters/{cluster.name}.")
        yield Check(subject)
        if not person:
            return
        subject = "Login"
        member = await db.read(people.person_named, person)
        seat: Seat = await db.read(connections.working_seat, member, cluster.name)
        connection, profiles = seat.usable(), Profiles(settings)
        line = await Dialler(db, Vault(settings)).dial(seat, None, None)
    except BatchdeckError as error:
        yield Check(subject, error.message)
        return
    yield Check(subject)
    with closing(line.worker) as worker:
        target = profiles.target(cluster, connection)
        async for check in _account(worker, profiles.scheduler(cluster), target):
            yield check


async def _account(worker: Worker, scheduler: Scheduler, target: Target) -> AsyncIterator[Check]:
    folder = target.folder()
    writable = 'd=$1; until test -e "$d"; do d=$(dirname "$d"); done; test -w "$d"'
    commands = {
        "Queue": (scheduler.queue(target).command, "Its commands must be on a login shell's PATH."),
        "Accounting": (
            scheduler.between(target, now() - timedelta(minutes=1)).command,
            "Without it, history and usage are missing.",
        ),
        "Folder": (
            Command(["sh", "-c", writable, "sh", folder]),
            f"{folder} must be writable. Set another `folder` in the profile.",
        ),
    }
    for subject, (command, advice) in commands.items():
        try:
            await worker.output_of(command)
            yield Check(subject)
        except BatchdeckError as error:
            yield Check(subject, f"{error.message} {advice}")
    skew = abs(int(await worker.output_of(Command(["date", "+%s"]))) - now().timestamp())
    advice = f"It is {skew:.0f} s off this machine's. Set up NTP here."
    yield Check("Clock", advice if skew > MOST_SKEW else None)
