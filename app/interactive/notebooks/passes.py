"""Carrying a sign-in over to the notebooks' host, which never sees the portal's cookie.

That host gives the browser a secret and sends it to the portal with the secret's digest. The
portal sends it back with a ticket for that digest, which the host trades for a pass. So a ticket
works in one browser only: nobody can use another's, or slip their own to someone else.
"""

import time
from typing import Annotated

from app.accounts.credentials import digest
from app.errors import Forbidden
from app.vault import Sealed, Vault
from app.web.services import service

TICKET_LIFETIME = 60


class Passes:
    """They are sealed and not stored, so that an open notebook outlives a restart."""

    def __init__(self, vault: Vault) -> None:
        self._vault = vault

    def ticket(self, sign_in: str, challenge: str) -> str:
        return self._seal("ticket", sign_in, challenge, str(int(time.time()) + TICKET_LIFETIME))

    def trade(self, ticket: str, secret: str) -> str:
        match self._open(ticket):
            case ["ticket", sign_in, challenge, expiry] if secret and challenge == digest(secret):
                if time.time() < int(expiry):
                    return self._seal("pass", sign_in)
        raise Forbidden(
            "That link was for another browser, or is too old. Open the notebook again."
        )

    def sign_in(self, sealed: str) -> str:
        """The digest of the sign-in that a pass stands for, or nothing."""
        match self._open(sealed):
            case ["pass", sign_in]:
                return sign_in
        return ""

    def _seal(self, *words: str) -> str:
        return self._vault.encrypt(" ".join(words).encode()).decode()

    def _open(self, sealed: str) -> list[str]:
        try:
            return self._vault.decrypt(sealed.encode()).decode(errors="replace").split(" ")
        except Sealed:
            return []


NotebookPasses = Annotated[Passes, service(Passes)]
