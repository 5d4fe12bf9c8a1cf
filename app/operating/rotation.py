"""Replacing the secret that encrypts members' keys, secrets and webhooks."""

import contextlib
from collections.abc import Iterator
from contextlib import closing

from sqlmodel import Session, select

from app.accounts import audit
from app.accounts.models import Act, Secret
from app.clusters.models import Connection
from app.db import Database
from app.errors import Invalid
from app.operating.backups import existing_database
from app.operating.serving import sole_use
from app.settings import Settings
from app.vault import Sealed, Vault, secret_path


def rotate_secret(settings: Settings) -> int:
    """Returns how many values it encrypted anew. After a crash, both secrets are still there."""
    existing_database(settings)  # With an empty one, it would discard a secret that is in use.
    if not (path := secret_path(settings)).exists():
        raise Invalid(f"There is no secret at {path}. Check BATCHDECK_SECRET_FILE.")
    count = 0
    with sole_use(settings), closing(Database(settings)) as db:
        vault = Vault(settings)
        with vault.rotating(), db.writing() as session:
            for row, field in encrypted_values(session):
                with contextlib.suppress(Sealed):  # Lost already.
                    setattr(row, field, vault.encrypt(vault.decrypt(getattr(row, field))))
                    count += 1
            audit.record(session, None, Act.ADMINISTRATION, "Changed the portal's secret.")
    return count


def encrypted_values(session: Session) -> Iterator[tuple[object, str]]:
    """Each row that holds one, with the field's name."""
    for table in Secret.__subclasses__():
        yield from ((row, "encrypted") for row in session.exec(select(table)).all())
    for connection in session.exec(select(Connection)).all():
        if connection.encrypted_key:
            yield connection, "encrypted_key"
