"""Backups. Each is one SQLite file: the database, with the profiles in one more table."""

import sqlite3
import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from sqlmodel import Session, col, delete, select, update

from app.accounts import audit
from app.accounts.models import Act, Invitation, SignIn
from app.clusters import keys
from app.clusters.models import Connection, Status
from app.db import Database, copy_database, database_path, now
from app.errors import Invalid
from app.jobs.models import Job
from app.notifications.models import Delivery
from app.operating.serving import sole_use
from app.settings import Settings
from app.vault import Vault, add_secret

KEY_LOST = "The portal was restored without its secret. Log in again."


@dataclass(frozen=True)
class Restored:
    replaced: Path | None  # Where the database that was there is kept.
    must_reconnect: int


def existing_database(settings: Settings) -> Path:
    """Opening one that is missing would make an empty one."""
    if not (path := database_path(settings)).exists():
        raise Invalid(f"There is no database in {settings.data_dir}. Check BATCHDECK_DATA_DIR.")
    return path


def damage_in(database: sqlite3.Connection) -> str | None:
    """The first complaint of SQLite's own check, if it has one."""
    lines = (line for (line,) in database.execute(f"PRAGMA integrity_check({2**31 - 1})"))
    # SQLite 3.40, which Debian 12 has, imagines NULLs in each row of a table without row ids.
    tables = database.execute("SELECT name FROM sqlite_master WHERE sql LIKE '%WITHOUT ROWID%'")
    harmless = ("ok", *(f"NULL value in {name}." for (name,) in tables))
    return next((line for line in lines if not line.startswith(harmless)), None)


def back_up(settings: Settings, to: Path) -> None:
    """Safe while the portal serves."""
    source = existing_database(settings)
    if to.resolve().parent == settings.data_dir:
        raise Invalid("That is among the portal's own files. Choose another folder.")
    profiles = [(p.name, p.read_bytes()) for p in settings.data_dir.glob("profiles/*.toml")]

    def add_profiles(copy: sqlite3.Connection) -> None:
        copy.execute("CREATE TABLE backup_profile (name TEXT PRIMARY KEY, content BLOB)")
        copy.executemany("INSERT INTO backup_profile VALUES (?, ?)", profiles)

    copy_database(source, to, add_profiles)


def restore(settings: Settings, backup: Path, secret: Path | None) -> Restored:
    """Nothing in the data folder changes until the backup has been opened and migrated."""
    with sole_use(settings), tempfile.TemporaryDirectory(dir=settings.data_dir) as folder:
        staged = settings.model_copy(update={"data_dir": Path(folder)})
        profiles = _unpack(backup, database_path(staged))
        with closing(Database(staged)) as db, db.writing() as session:
            if secret:
                add_secret(settings, secret)
            _forget_what_was_under_way(session)
            must_reconnect = _ask_to_reconnect(session, Vault(settings))
            audit.record(session, None, Act.ADMINISTRATION, "Restored a backup.")

        replaced = _set_aside(settings)
        database_path(staged).rename(database_path(settings))  # A copy could find the disk full.
        (settings.data_dir / "profiles").mkdir(exist_ok=True)
        for name, content in profiles:
            path = settings.data_dir / "profiles" / Path(name).name
            if replaced and path.exists():
                path.rename(replaced.with_name(path.name))
            path.write_bytes(content)
    return Restored(replaced, must_reconnect)


def _unpack(backup: Path, to: Path) -> list[tuple[str, bytes]]:
    profiles: list[tuple[str, bytes]] = []

    def take_profiles(copy: sqlite3.Connection) -> None:
        if damage := damage_in(copy):
            raise Invalid(f"{backup} is damaged: {damage}")
        tables = {name for (name,) in copy.execute("SELECT name FROM sqlite_master")}
        if not tables >= {"alembic_version", "person", "job"}:
            raise Invalid(f"{backup} is not a backup of Batchdeck.")
        if "backup_profile" in tables:  # Those made before a migration have none.
            profiles.extend(copy.execute("SELECT name, content FROM backup_profile"))
            copy.execute("DROP TABLE backup_profile")

    copy_database(backup, to, take_profiles)
    return profiles


def _set_aside(settings: Settings) -> Path | None:
    """Moved and not copied, since it may be the damaged one. Its journal goes with it."""
    database = database_path(settings)
    journals = [database.with_name(f"{database.name}-{end}") for end in ("wal", "shm", "journal")]
    if not database.exists():
        for journal in journals:  # SQLite would replay it onto the restored database.
            journal.unlink(missing_ok=True)
        return None
    folder = settings.data_dir / "backups" / f"before-restore-{now():%Y%m%d-%H%M%S-%f}"
    folder.mkdir(parents=True)
    for path in filter(Path.exists, [database, *journals]):
        path.rename(folder / path.name)
    return folder / database.name


def _forget_what_was_under_way(session: Session) -> None:
    """These may have been sent, used or revoked since the backup was made."""
    session.exec(update(Job).where(col(Job.scheduler_id).is_(None)).values(may_resend=False))
    for table in (Delivery, SignIn, Invitation):
        session.exec(delete(table))


def _ask_to_reconnect(session: Session, vault: Vault) -> int:
    with_keys = session.exec(select(Connection).where(col(Connection.encrypted_key).is_not(None)))
    locked_out = [one for one in with_keys if not keys.private_key(vault, one)]
    for connection in locked_out:
        connection.status, connection.problem = Status.NEEDS_LOGIN, KEY_LOST
    return len(locked_out)
