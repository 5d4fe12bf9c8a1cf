"""Encryption of what the database must not hold in the clear."""

import os
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken, MultiFernet

from app.errors import Conflict
from app.settings import Settings


class Sealed(Conflict):
    """The value was encrypted with another secret."""


class Vault:
    def __init__(self, settings: Settings) -> None:
        self._path = settings.secret_file or settings.private_data_dir() / "secret"
        if not self._path.exists():
            _create_secret(self._path)
        self._fernet = MultiFernet([Fernet(key) for key in self._path.read_bytes().split()])

    def encrypt(self, value: bytes) -> bytes:
        return self._fernet.encrypt(value)

    def decrypt(self, token: bytes) -> bytes:
        try:
            return self._fernet.decrypt(token)
        except InvalidToken:
            raise Sealed(
                "The portal's secret has changed, so this can no longer be read."
            ) from None


def _create_secret(path: Path) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(Fernet.generate_key() + b"\n")
        file.flush()
        os.fsync(file.fileno())
