"""What any released schema stored opens whole today. `keep_database.py` makes the samples."""

import gzip
import json
import shutil
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from app import db
from app.db import Database, database_path
from app.settings import Settings
from tests.operating.keep_database import KEPT
from tests.support.portal import PASSWORD, Portal

REVISIONS = sorted(path.stem for path in KEPT.glob("*.json"))
COPYING = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "next", "{head}"

def upgrade():
    for table in ("person", "cluster", "template", "job"):
        options = {{"sqlite_autoincrement": table in ("template", "job")}}
        with op.batch_alter_table(table, recreate="always", table_kwargs=options) as batch:
            batch.add_column(sa.Column("added", sa.Integer))
"""


def sample(revision):
    return gzip.decompress((KEPT / f"{revision}.sqlite3.gz").read_bytes())


def contents(path, tables=None):
    """By table, its columns and rows. Given earlier contents, only what those had."""
    with closing(sqlite3.connect(path)) as database:
        query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'alembic_version'"
        wanted = {name: columns for name, (columns, _) in (tables or {}).items()}
        found = {}
        for name, columns in (wanted or {n: "*" for (n,) in database.execute(query)}).items():
            rows = database.execute(f'SELECT {columns} FROM "{name}"')
            found[name] = ", ".join(f'"{one[0]}"' for one in rows.description), Counter(rows)
        return found


def test_todays_schema_has_a_sample(portal):
    with portal.db.engine.connect() as database:
        assert database.exec_driver_sql("SELECT * FROM alembic_version").scalar() in REVISIONS


@pytest.mark.parametrize("revision", REVISIONS)
def test_every_value_survives_and_every_page_opens(revision, tmp_path):
    path = database_path(settings := Settings(data_dir=tmp_path))
    path.write_bytes(sample(revision))
    before = contents(path)

    Database(settings).close()

    assert contents(path, before) == before
    with Portal(tmp_path) as portal:
        browser = portal.client()
        browser.post("/sign-in", data={"name": "head", "password": PASSWORD})
        for page in json.loads((KEPT / f"{revision}.json").read_text()):
            assert browser.get(page).status_code == 200, page


@pytest.mark.parametrize("revision", REVISIONS)
def test_it_is_restored_and_found_sound(revision, cli, tmp_path):
    (backup := tmp_path / "backup").write_bytes(sample(revision))

    assert cli(f"restore {backup}", data_dir=tmp_path / "new").stderr == ""
    assert "Database: fine" in cli("doctor", data_dir=tmp_path / "new").stdout


def test_a_migration_that_copies_tables_keeps_the_rows_that_hang_on_them(tmp_path, monkeypatch):
    """SQLite alters a table by copying it and dropping the old one."""
    path = database_path(settings := Settings(data_dir=tmp_path / "data"))
    path.parent.mkdir()
    path.write_bytes(sample(REVISIONS[-1]))
    folder = shutil.copytree(db.MIGRATIONS, tmp_path / "migrations")
    (folder / "versions" / "next.py").write_text(COPYING.format(head=REVISIONS[-1]))
    monkeypatch.setattr(db, "MIGRATIONS", folder)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE sqlite_sequence SET seq = seq + 5")  # The last rows were deleted.
    before = contents(path)

    Database(settings).close()

    assert "added" in contents(path)["job"][0]
    assert contents(path, before) == before
