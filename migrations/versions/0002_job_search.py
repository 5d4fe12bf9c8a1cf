"""What no model describes: a full-text index of jobs, and the usage ledger's triggers.

The index's row ids are the jobs' ids. A later migration that copies one of the tables below
must create its triggers again.
"""

from alembic import op

revision = "0002"
down_revision = "0001"

_CHANGES = [
    ("run", "INSERT", "new.job_id", 0),
    ("run", "UPDATE", "new.job_id", 0),
    ("run", "DELETE", "old.job_id", 0),
    ("job", "UPDATE OF project, template_name, missing_since", "new.id", 0),
    ("seenrun", "INSERT", "new.job_id", 1),
    ("seenrun", "DELETE", "old.job_id", 1),
]


def upgrade() -> None:
    op.execute("CREATE VIRTUAL TABLE job_search USING fts5(words)")

    for table, event, job_id, seen in _CHANGES:
        name = f"unbook_on_{table}_{event.split()[0].lower()}"
        # Unlike OR IGNORE, this is not overridden by the statement that fires the trigger.
        noting = (
            f"INSERT INTO unbooked (job_id, seen) VALUES ({job_id}, {seen}) ON CONFLICT DO NOTHING"
        )
        op.execute(f"CREATE TRIGGER {name} AFTER {event} ON {table} BEGIN {noting}; END")
