"""A full-text index of jobs, whose row ids are the jobs' ids."""

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.execute("CREATE VIRTUAL TABLE job_search USING fts5(words)")
