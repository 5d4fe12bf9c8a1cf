"""Password hashing."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from app.errors import Invalid

SHORTEST = 8
LONGEST = 1000

_hasher = PasswordHasher()
# One at a time: each hash takes 64 MiB.
_hashing = ThreadPoolExecutor(max_workers=1, thread_name_prefix="argon2")


async def hash_password(password: str) -> str:
    if not SHORTEST <= len(password) <= LONGEST:
        raise Invalid(f"Choose a password of {SHORTEST} to {LONGEST} characters.", field="password")
    return await asyncio.wrap_future(_hashing.submit(_hasher.hash, password))


async def verify_password(stored: str | None, password: str) -> bool:
    return await asyncio.wrap_future(_hashing.submit(_verify, stored, password))


def _verify(stored: str | None, password: str) -> bool:
    if stored is None:
        _hasher.hash(password)  # Take as long as for a real person, so that names stay private.
        return False
    try:
        return _hasher.verify(stored, password)
    except VerificationError:
        return False
