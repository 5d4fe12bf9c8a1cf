"""Runs migrations on the connection that the caller supplies."""

from alembic import context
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
context.run_migrations()
