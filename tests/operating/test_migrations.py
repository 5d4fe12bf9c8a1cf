"""What any released schema stored opens whole today. `keep_database.py` makes the samples."""

import gzip
import json
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from app.db import Database, database_path
from app.settings import Settings
from tests.operating.keep_database import KEPT
from tests.support.portal import PASSWORD, Portal

REVISIONS = sorted(path.stem for path in KEPT.glob("*.json"))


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
