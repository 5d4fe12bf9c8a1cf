"""Encryption of what the database must not hold in the clear."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken, MultiFernet

from app.errors import Conflict, Invalid
from app.settings import Settings


class Sealed(Conflict):
    """The value was encrypted with another secret."""


class Vault:
    """The secret's file has a key on each line. The first encrypts, and any of them decrypts."""

    def __init__(self, settings: Settings) -> None:
        self._path = secret_path(settings)
        if not self._path.exists():
            _write_keys(self._path, [Fernet.generate_key()])
        self._fernet = MultiFernet(list(map(Fernet, _read_keys(self._path))))

    def encrypt(self, value: bytes) -> bytes:
        return self._fernet.encrypt(value)

    def decrypt(self, token: bytes) -> bytes:
        try:
            return self._fernet.decrypt(token)
        except InvalidToken:
            raise Sealed(
                "The portal's secret has changed, so this can no longer be read."
            ) from None

    @contextmanager
    def rotating(self) -> Iterator[None]:
        """A new key encrypts from now on. The others are dropped if the block ends well."""
        keys = [Fernet.generate_key(), *_read_keys(self._path)]
        _write_keys(self._path, keys)
        self._fernet = MultiFernet(list(map(Fernet, keys)))
        yield
        _write_keys(self._path, keys[:1])


def secret_path(settings: Settings) -> Path:
    return settings.secret_file or settings.private_data_dir() / "secret"


def add_secret(settings: Settings, other: Path) -> None:
    """Let the portal also open what another secret encrypted."""
    path = secret_path(settings)
    keys = [*(_read_keys(path) if path.exists() else ()), *_read_keys(other)]
    _write_keys(path, list(dict.fromkeys(keys)))


def _read_keys(path: Path) -> list[bytes]:
    try:
        MultiFernet(list(map(Fernet, keys := path.read_bytes().split())))
    except ValueError:
        raise Invalid(f"{path} is not a secret that Batchdeck made.") from None
    return keys


def _write_keys(path: Path, keys: Sequence[bytes]) -> None:
    draft = path.with_name(f"{path.name}.new")
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(b"\n".join(keys) + b"\n")
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
