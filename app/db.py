"""The SQLite database: short transactions, one writer at a time, migrated when opened."""

import asyncio
import sqlite3
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from contextvars import copy_context
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, Concatenate

from sqlalchemy import URL, Engine, event
from sqlalchemy.exc import OperationalError
from sqlmodel import Field, Session, SQLModel, create_engine

# A portal that serves can spare its 15 MB.
lazy from alembic import command
lazy from alembic.config import Config
lazy from alembic.migration import MigrationContext
lazy from alembic.script import ScriptDirectory
lazy from alembic.util import CommandError

from app.errors import Conflict, Invalid, Unavailable
from app.paths import MIGRATIONS
from app.settings import Settings

# SQLite alters a table by copying it, and can only carry over constraints that have names.
SQLModel.metadata.naming_convention = {
    "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    "uq": "uq_%(table_name)s_%(column_0_N_name)s",
    "fk": "fk_%(table_name)s_%(column_0_name)s",
    "pk": "pk_%(table_name)s",
}


def now() -> datetime:
    return datetime.now(UTC)


def has_model(name: str | None, kind: str, _parents: object) -> bool:
    """Full-text indexes have none: their migrations are written by hand."""
    return kind != "table" or "_search" not in (name or "")


class Row(SQLModel):
    id: int = Field(default=None, primary_key=True)

    def revise(self, **values: object) -> None:
        """For loops over many rows: assigning is slow, even what a field already holds."""
        for name, value in values.items():
            if getattr(self, name) != value:
                setattr(self, name, value)


class Database:
    """Rows stay readable after their session ends, so none is held across a remote call."""

    def __init__(self, settings: Settings) -> None:
        if not is_current(settings):
            migrate(settings)
        self.engine = _engine(database_path(settings), foreign_keys=True)
        # Writers queue here, since SQLite's own busy handler sleeps for milliseconds at a time.
        self._writer = threading.Lock()
        # Those that wait behind a long write must not take up the threads that pages read in.
        self._write_thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="write")

    @contextmanager
    def reading(self) -> Iterator[Session]:
        with Session(self.engine, expire_on_commit=False) as session:
            yield session

    @contextmanager
    def writing(self, *, is_durable: bool = True) -> Iterator[Session]:
        """A transaction that commits at the end of the block, unless it raises."""
        try:
            with self._writer, self.reading() as session:
                execute = session.connection().exec_driver_sql
                execute(f"PRAGMA synchronous = {'FULL' if is_durable else 'NORMAL'}")
                execute("BEGIN IMMEDIATE")
                yield session
                session.commit()
        except OperationalError as error:
            if getattr(error.orig, "sqlite_errorcode", None) != sqlite3.SQLITE_FULL:
                raise
            message = "The portal's disk is full, so this was not saved. Tell its administrator."
            raise Unavailable(message) from error

    async def read[**P, T](
        self, work: Callable[Concatenate[Session, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run `work(session, ...)` off the event loop."""
        return await _in_thread(None, self.reading, work, *args, **kwargs)

    async def write[**P, T](
        self, work: Callable[Concatenate[Session, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run `work(session, ...)` off the event loop, in one transaction."""
        return await _in_thread(self._write_thread, self.writing, work, *args, **kwargs)

    async def jot[**P, T](
        self, work: Callable[Concatenate[Session, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Write without waiting for the disk. Only for what is learnt again after a power cut."""
        opening = partial(self.writing, is_durable=False)
        return await _in_thread(self._write_thread, opening, work, *args, **kwargs)

    def close(self) -> None:
        self.engine.dispose()


async def _in_thread[**P, T](
    threads: ThreadPoolExecutor | None,
    opening: Callable[[], AbstractContextManager[Session]],
    work: Callable[Concatenate[Session, P], T],
    /,
    *args: P.args,
    **kwargs: P.kwargs,
) -> T:
    def run() -> T:
        with opening() as session:
            return work(session, *args, **kwargs)

    return await asyncio.get_running_loop().run_in_executor(threads, copy_context().run, run)


def hold_still(session: Session) -> None:
    """From here on, the session's queries all see the database as it is at the first of them."""
    session.connection().exec_driver_sql("SAVEPOINT still")  # Unlike BEGIN, it can be nested.


def bytes_in_use(session: Session) -> int:
    pragmas = "pragma_page_count, pragma_freelist_count, pragma_page_size"
    query = f"SELECT (page_count - freelist_count) * page_size FROM {pragmas}"
    return int(session.connection().exec_driver_sql(query).scalar_one())


def database_path(settings: Settings) -> Path:
    return settings.data_dir / "batchdeck.sqlite3"


def copy_database(
    source: Path, to: Path, finish: Callable[[sqlite3.Connection], None] | None = None
) -> None:
    """A consistent copy of one that may be in use. It appears whole or not at all."""
    draft = to.with_name(f"{to.name}.part")
    try:
        draft.unlink(missing_ok=True)
        draft.touch(mode=0o600)
        with (
            closing(sqlite3.connect(f"{source.resolve().as_uri()}?mode=ro", uri=True)) as original,
            closing(sqlite3.connect(draft)) as copy,
        ):
            original.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")  # So that it is one file.
            if finish:
                finish(copy)
            copy.commit()
        draft.replace(to)
    except (OSError, sqlite3.Error) as error:
        raise Invalid(f"{source} could not be copied to {to}: {error}.") from None
    finally:
        with suppress(OSError):
            draft.unlink()


def _engine(path: Path, *, foreign_keys: bool) -> Engine:
    url = URL.create("sqlite", database=str(path))
    engine = create_engine(
        url,
        connect_args={"timeout": 30},
        pool_size=4,  # One that is kept grows to 1.5 MB, and opening another takes a millisecond.
        max_overflow=-1,
        pool_use_lifo=True,  # The connection used last has the statements prepared.
        hide_parameters=True,  # Errors reach the log, which must hold no script and no digest.
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: Any) -> None:
        connection.isolation_level = None  # Transactions begin where we say so.
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")
        # Connections then share the system's cache, which a write does not empty as it does theirs.
        connection.execute(f"PRAGMA mmap_size = {2**31}")
        connection.execute("PRAGMA cache_size = -500")  # In kB. Their own then need hold little.
        connection.execute(f"PRAGMA foreign_keys = {int(foreign_keys)}")

    return engine


def is_current(settings: Settings) -> bool:
    settings.private_data_dir()
    (path := database_path(settings)).touch(mode=0o600)
    newest = max(script.name for script in (MIGRATIONS / "versions").glob("*.py"))
    with closing(sqlite3.connect(path, timeout=30)) as db, suppress(sqlite3.OperationalError):
        revisions = db.execute("SELECT version_num FROM alembic_version").fetchall()
        return revisions == [(newest.partition("_")[0],)]
    return False


def migrate(settings: Settings) -> None:
    # With foreign keys on, copying a parent table would empty the tables that cascade from it.
    engine = _engine(path := database_path(settings), foreign_keys=False)
    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    try:
        with engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            revision = MigrationContext.configure(connection).get_current_revision()
            scripts = ScriptDirectory.from_config(config)
            if revision and not scripts.get_revision(revision).is_head:
                (folder := path.with_name("backups")).mkdir(exist_ok=True)
                copy_database(path, folder / f"before-migration-{revision}.sqlite3")
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
    except CommandError as error:
        raise Conflict(
            f"{path} was written by a newer Batchdeck. Upgrade this one. ({error})"
        ) from error
    finally:
        engine.dispose()
