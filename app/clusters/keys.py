"""The key that the portal makes for one member and cluster, and its line in authorized_keys."""

import asyncssh

from app.clusters import connections
from app.clusters.models import Connection
from app.db import Database
from app.remote.client import Worker
from app.remote.errors import RemoteFileMissing
from app.remote.ssh import public_line
from app.vault import Sealed, Vault

AUTHORIZED_KEYS = "~/.ssh/authorized_keys"
LONGEST_FILE = 4 * 2**20


def private_key(vault: Vault, connection: Connection) -> asyncssh.SSHKey | None:
    """None if there is no key, or none that the portal's secret still opens."""
    if not connection.encrypted_key:
        return None
    try:
        return asyncssh.import_private_key(vault.decrypt(connection.encrypted_key))
    except Sealed:
        return None


async def ensure_key(db: Database, vault: Vault, connection: Connection) -> str:
    """The public key, after making and storing a pair if there was none."""
    if connection.public_key and private_key(vault, connection):
        return connection.public_key
    key = asyncssh.generate_private_key("ssh-ed25519")
    public = f"{public_line(key)} batchdeck"
    encrypted = vault.encrypt(key.export_private_key())
    await db.write(connections.record_key, connection.id, public, encrypted)
    return public


async def install(worker: Worker, public_key: str) -> None:
    lines = await _read_lines(worker)
    if not any(_holds(line, public_key) for line in lines):
        await worker.make_folders(["~/.ssh"], mode=0o700)
        # First and not last, since the last line may lack its line break.
        await worker.write(AUTHORIZED_KEYS, b"".join([f"{public_key}\n".encode(), *lines]))


async def uninstall(worker: Worker, public_key: str) -> None:
    lines = await _read_lines(worker)
    kept = [line for line in lines if not _holds(line, public_key)]
    if kept != lines:
        await worker.write(AUTHORIZED_KEYS, b"".join(kept))


async def _read_lines(worker: Worker) -> list[bytes]:
    try:
        return (await worker.read_whole(AUTHORIZED_KEYS, LONGEST_FILE)).splitlines(keepends=True)
    except RemoteFileMissing:
        return []


def _holds(line: bytes, public_key: str) -> bool:
    return public_key.split()[1].encode() in line.split() and not line.lstrip().startswith(b"#")
