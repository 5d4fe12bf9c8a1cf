"""Checking a name and password, at a pace that makes guessing useless."""

from app.accounts import audit
from app.accounts.models import Act, Person
from app.accounts.passwords import verify_password
from app.accounts.people import find_person
from app.db import Database
from app.errors import Invalid
from app.web.throttle import Throttle


class Gate:
    def __init__(self, db: Database) -> None:
        self._db = db
        # The tight limit is per address, so that a stranger cannot easily lock a member out.
        self._per_name_and_address = Throttle("5 per 5 minutes")
        self._per_name = Throttle("30 per 15 minutes")
        self._per_address = Throttle("100 per 5 minutes")

    async def check(self, name: str, password: str, address: str) -> Person:
        name = name.strip().lower()[:100]
        self._per_address.attempt(address)
        self._per_name_and_address.attempt(name, address)
        self._per_name.attempt(name)
        person = await self._db.read(find_person, name)
        stored = person.password_hash if person and person.active else None
        if not await verify_password(stored, password) or not person:
            if person:  # An unknown name may be a password in the wrong field.
                text = f"Was refused from {address}."
                await self._db.write(audit.record, person.id, Act.SIGN_IN, text)
            raise Invalid("That name and password do not match.")
        self._per_name_and_address.forgive(name, address)
        self._per_name.forgive(name)
        return person
