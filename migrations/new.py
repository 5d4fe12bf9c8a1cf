"""Draft the migration that brings the schema up to the models: new.py "add job notes"."""

import sys
import tempfile
from pathlib import Path

from alembic import command
from alembic.config import Config

import app.main  # noqa: F401  (it imports every table)
from app.db import Database
from app.paths import MIGRATIONS
from app.settings import Settings

with tempfile.TemporaryDirectory() as folder:
    database = Database(Settings(data_dir=Path(folder)))
    with database.engine.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS))
        number = len(list(MIGRATIONS.glob("versions/*.py"))) + 1
        command.revision(config, sys.argv[1], autogenerate=True, rev_id=f"{number:04}")
