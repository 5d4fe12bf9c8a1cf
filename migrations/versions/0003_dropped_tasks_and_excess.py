"""Tasks that were cancelled while they waited, and a notice for an account that reports too much.

Such tasks from before keep their runs, which count the same.
"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("job", sa.Column("dropped_tasks", sa.String))
    op.add_column("connection", sa.Column("excess", sa.String))
