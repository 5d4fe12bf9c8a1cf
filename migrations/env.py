"""Runs migrations on the connection that the caller supplies."""

from alembic import context
from sqlalchemy import inspect
from sqlmodel import SQLModel

from app.db import has_model


def check_foreign_keys(**_: object) -> None:
    if broken := connection.exec_driver_sql("PRAGMA foreign_key_check").first():
        raise RuntimeError(f"The migration left a row without its parent: {broken}")


connection = context.config.attributes["connection"]
context.configure(
    connection=connection,
    target_metadata=SQLModel.metadata,
    include_name=has_model,
    render_as_batch=True,
    on_version_apply=check_foreign_keys,
)
counters = []
if inspect(connection).has_table("alembic_version"):
    counters = connection.exec_driver_sql("SELECT seq, name FROM sqlite_sequence").all()
context.run_migrations()
# A copied table counts on from its largest id, and would give out those of deleted rows again.
for counter in counters:
    connection.exec_driver_sql(
        "UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = ?", (*counter,)
    )
