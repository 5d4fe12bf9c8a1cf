"""Terminals and notebooks outlast a request, but never the sign-in that opened them."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi.requests import HTTPConnection
from sqlmodel import Session

from app.accounts import credentials
from app.accounts.access import COOKIE
from app.accounts.models import Person, SignIn
from app.db import Database
from app.errors import NotSignedIn
from app.web.changes import Changes
from app.web.services import service

RECHECK = 15.0  # For sign-ins that expire, or that a command ends from another process.

Check = Callable[[Session], None]


@dataclass(frozen=True)
class Visitor:
    person: Person
    sign_in: str  # Its digest.


class SignIns:
    def __init__(self, db: Database, changes: Changes) -> None:
        self._db = db
        self._changes = changes

    async def visitor(self, sign_in: str) -> Visitor:
        if not (person := await self._db.read(credentials.holder_by_digest, SignIn, sign_in)):
            raise NotSignedIn("You have been signed out. Reload the page to sign in again.")
        return Visitor(person, sign_in)

    async def watch(self, visitor: Visitor, check: Check | None = None) -> None:
        """Raise `NotSignedIn` once the sign-in has ended, or else whatever `check` raises."""
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(RECHECK):
                    # A page that ends a sign-in ends its holder's streams. Each new one yields.
                    async for _ in self._changes.follow(visitor.person.id):
                        await self.visitor(visitor.sign_in)
                        if check:
                            await self._db.read(check)


def sign_in_of(request: HTTPConnection) -> str:
    return credentials.digest(request.cookies.get(COOKIE, ""))


Visitors = Annotated[SignIns, service(SignIns)]
