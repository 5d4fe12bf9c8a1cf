"""python -m tests.operating.keep_database keeps a filled database of today's schema.

Run it before releasing a migration. The tests then open that database with every later version.
"""

import gzip
import json
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from app.db import database_path
from tests.support import servers
from tests.support.lab import Lab
from tests.support.portal import Portal
from tests.support.scripted import ScriptedSlurm

KEPT = Path(__file__).with_name("databases")


def fill(portal, home):
    with ScriptedSlurm(home) as site:
        site.set_up()
        site.command("sbatch", "echo $$")
        portal.add_cluster("site", site)
        lab = Lab(portal)
        lab.head.connect("site", "head", servers.PASSWORD)
        lab.grow(members=2, jobs=12, each=2)
        lab.head.api.post("/usage/refresh").raise_for_status()
    return lab


def detach(database, home):
    """So that it dials nothing, and names no folder of the machine that made it."""
    database.execute("UPDATE cluster SET host_keys = '[]', port = 9")
    columns = database.execute(
        "SELECT tables.name, columns.name FROM sqlite_master AS tables,"
        " pragma_table_info(tables.name) AS columns"
        " WHERE tables.type = 'table' AND tables.name NOT GLOB 'job_search_*'"
    )
    for table, column in columns.fetchall():
        database.execute(
            f'UPDATE "{table}" SET "{column}" = replace("{column}", :home, \'/home/head\')'
            f' WHERE instr("{column}", :home)',
            {"home": str(home)},
        )
    database.execute("INSERT INTO job_search (job_search) VALUES ('rebuild')")
    database.execute("VACUUM")
    database.execute("PRAGMA journal_mode = DELETE")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        with Portal(Path(folder, "data")) as portal:
            lab = fill(portal, home := Path(folder, "site"))
        path = database_path(portal.settings)
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            detach(database, home)
            (revision,) = database.execute("SELECT * FROM alembic_version").fetchone()
        (KEPT / f"{revision}.sqlite3.gz").write_bytes(gzip.compress(path.read_bytes()))
    pages = [page for page in lab.pages() if not page.startswith("/files")]
    (KEPT / f"{revision}.json").write_text(json.dumps(pages, indent=2) + "\n")
