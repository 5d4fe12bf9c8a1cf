import stat

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlmodel import SQLModel

from app.accounts import people
from app.db import Database, has_model, hold_still
from app.errors import Conflict


def test_the_migrations_build_exactly_the_models(portal):
    with portal.db.engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"include_name": has_model})

        assert compare_metadata(context, SQLModel.metadata) == []


def test_no_migration_has_dropped_what_alembic_does_not_see(portal):
    """A table that is copied loses its triggers, and AUTOINCREMENT unless it is asked for."""
    with portal.db.engine.connect() as connection:
        schema = connection.exec_driver_sql("SELECT type, name, sql FROM sqlite_master").all()

    tables = SQLModel.metadata.tables.values()
    counting = {table.name for table in tables if table.kwargs.get("sqlite_autoincrement")}
    assert {name for _, name, sql in schema if "AUTOINCREMENT" in (sql or "")} == counting
    assert sum(kind == "trigger" for kind, *_ in schema) == 6


def test_a_database_from_a_newer_version_is_left_alone(portal):
    with portal.db.writing() as session:
        session.connection().exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")

    with pytest.raises(Conflict, match="newer Batchdeck"):
        Database(portal.settings)


def test_the_data_folder_is_its_owners_alone(portal):
    assert stat.S_IMODE(portal.settings.data_dir.stat().st_mode) == 0o700


def test_a_session_that_holds_still_sees_no_later_write(portal):
    with portal.db.reading() as session:
        hold_still(session)
        assert not people.all_people(session)
        portal.add_person("alice")
        assert not people.all_people(session)

    with portal.db.reading() as session:
        assert people.all_people(session)


def test_only_what_is_jotted_does_not_wait_for_the_disk(portal):
    def level(session):
        return session.connection().exec_driver_sql("PRAGMA synchronous").scalar()

    ways = (portal.db.write, portal.db.jot, portal.db.write)

    assert [portal.call(way(level)) for way in ways] == [2, 1, 2]  # FULL and NORMAL.
