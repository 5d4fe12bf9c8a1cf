"""Logging in over SSH: pinned host keys, one jump host, and prompts relayed to the member."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

import asyncssh

from app.errors import Invalid
from app.remote.errors import LoginRefused, Unreachable, UntrustedHostKey

CONNECT_DEADLINE = 20.0
ANSWER_DEADLINE = 180.0

# "Password:" and "alice@host's password:", but not "New password:" or "One-time password:".
_PASSWORD_PROMPT = re.compile(r"\s*(\(\S+\) |\S+'s )?password( for \S+)?:?\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Host:
    name: str
    port: int
    keys: Sequence[str]  # Trusted, in OpenSSH's format.
    is_jump: bool = False


@dataclass(frozen=True)
class Question:
    text: str
    secret: bool


@dataclass(frozen=True)
class Prompt:
    instructions: str
    questions: Sequence[Question]


Ask = Callable[[Prompt], Awaitable[Sequence[str]]]


@dataclass
class Login:
    """What one attempt may use, and what the hosts turned out to want."""

    username: str
    key: asyncssh.SSHKey | None = None
    password: str | None = None
    ask: Ask | None = None  # None when nobody is there to answer.
    prompted: bool = False


async def connect(
    host: Host, login: Login, through: asyncssh.SSHClientConnection | None = None
) -> asyncssh.SSHClientConnection:
    """Log in. The jump connection `through` is closed together with the one returned."""
    deadline = asyncio.timeout(CONNECT_DEADLINE)
    client = _Client(host, login, deadline)
    try:
        async with deadline:
            connection = await asyncssh.connect(
                host.name,
                host.port,
                tunnel=through,
                username=login.username,
                client_factory=lambda: client,
                client_keys=[login.key] if login.key else None,
                # The client judges the key. Given ours, asyncssh would negotiate only their kinds.
                known_hosts=([], [], []),
                server_host_key_algs=_host_key_algorithms(host),
                preferred_auth=("publickey", "keyboard-interactive", "password"),
                encryption_algs="^aes128-gcm@openssh.com,aes256-gcm@openssh.com",
                compression_algs=None,
                login_timeout=0,
                # Nothing of the portal's own Unix user may take part in a member's login.
                config=None,
                agent_path=None,
                gss_host=None,
                x509_trusted_certs=None,
            )
    except asyncssh.HostKeyNotVerifiable as error:
        if client.untrusted_key:
            raise UntrustedHostKey(host.name, client.untrusted_key, jump=host.is_jump) from error
        raise LoginRefused(f"{host.name}'s host key cannot be read: {error}") from error
    except (OSError, asyncssh.Error) as error:
        # Even a time-out counts once a person was needed: each retry might ring their phone.
        if isinstance(error, asyncssh.PermissionDenied) or client.needed_person:
            raise LoginRefused(client.refusal()) from error
        raise _unreachable(host, error) from error
    if through:
        connection.set_tunnel(through)
    return connection


async def fetch_host_key(host: Host) -> str:
    """The key that a host presents, without logging in."""
    try:
        async with asyncio.timeout(CONNECT_DEADLINE):
            key = await asyncssh.get_server_host_key(
                host.name, host.port, server_host_key_algs=_host_key_algorithms(host), config=None
            )
    except (OSError, asyncssh.Error) as error:
        raise _unreachable(host, error) from error
    assert key  # Only GSS key exchange goes without one.
    return public_line(key)


def known_keys(known_hosts: str, host: Host) -> list[str]:
    """A host's keys in the text of a known_hosts file."""
    try:
        entries = asyncssh.import_known_hosts(known_hosts)
    except ValueError as error:
        raise Invalid(f"That is not a known_hosts file: {error}") from None
    trusted, _, revoked, *_ = entries.match(host.name, "", None if host.port == 22 else host.port)
    if not (keys := [public_line(key) for key in trusted if key not in revoked]):
        raise Invalid(f"The file has no key for {host.name} on port {host.port}.")
    return keys


def public_line(key: asyncssh.SSHKey) -> str:
    """A public key as its type and data, with no comment."""
    return " ".join(key.export_public_key().decode().split()[:2])


def fingerprint(key: str) -> str:
    return asyncssh.import_public_key(key).get_fingerprint()


def _host_key_algorithms(host: Host) -> list[str]:
    """Trusted kinds first. The others follow, so that a changed key is seen as such."""
    trusted = [asyncssh.import_public_key(key) for key in host.keys]
    preferred = [name.decode() for key in trusted for name in key.sig_algorithms]
    usual = ["ssh-ed25519", *(f"ecdsa-sha2-nistp{bits}" for bits in (256, 384, 521))]
    return list(dict.fromkeys([*preferred, *usual, "rsa-sha2-512", "rsa-sha2-256"]))


def _unreachable(host: Host, error: Exception) -> Unreachable:
    cause = str(error) or "no answer in time"
    # Name look-ups have negative numbers, and words of their own.
    if isinstance(error, OSError) and error.errno and error.errno > 0:
        cause = os.strerror(error.errno).lower()
    return Unreachable(
        f"Could not reach {host.name} on port {host.port} ({cause}). "
        "The cluster may be down, or the portal's server may need its VPN."
    )


class _Client(asyncssh.SSHClient):
    def __init__(self, host: Host, login: Login, deadline: asyncio.Timeout) -> None:
        self._host = host
        self._login = login
        self._deadline = deadline
        self._password = login.password
        self._answered: list[Prompt] = []
        self._notices = ""
        self.untrusted_key: str | None = None
        self.needed_person = False
        self._sent_password = False
        self._gave_up = False

    def refusal(self) -> str:
        host = self._host
        if self._answered:
            return f"{host.name} did not accept your answer, or waited too long for it. Try again."
        if self._sent_password:
            return f"{host.name} did not accept that user name and password."
        if self.needed_person:
            return f"{host.name} asks for a second factor or a password. Log in again to answer."
        if self._login.password:
            return f"{host.name} does not take passwords. Install Batchdeck's key yourself."
        return f"{host.name} did not accept Batchdeck's key. Install it, or log in with a password."

    def validate_host_public_key(
        self, host: str, addr: str, port: int, key: asyncssh.SSHKey
    ) -> bool:
        if public_line(key) not in self._host.keys:
            self.untrusted_key = public_line(key)
        return self.untrusted_key is None

    def password_auth_requested(self) -> str | None:
        # One try only: repeated failures get the portal's address banned.
        password, self._password = self._password, None
        if password is not None:
            self.needed_person = self._sent_password = True
        return password

    def kbdint_auth_requested(self) -> str | None:
        if self._gave_up:
            return None
        self.needed_person = True
        if self._login.ask:
            self._deadline.reschedule(asyncio.get_running_loop().time() + ANSWER_DEADLINE)
        return ""

    async def kbdint_challenge_received(
        self, name: str, instructions: str, lang: str, prompts: Sequence[tuple[str, bool]]
    ) -> Sequence[str] | None:
        self._notices = "\n".join(filter(None, (self._notices, name, instructions)))[-4000:]
        if not prompts:
            # PAM closes with an empty round. One that comes first announces a push.
            self._login.prompted |= not self._sent_password
            return []
        if self._login.password and len(prompts) == 1 and _PASSWORD_PROMPT.fullmatch(prompts[0][0]):
            password = self.password_auth_requested()
            self._gave_up = password is None
            return None if password is None else [password]
        if not self._login.ask or len(self._answered) >= 5:
            self._gave_up = True
            return None

        prompt = Prompt(self._notices, [Question(text, not echo) for text, echo in prompts])
        self._notices = ""
        self._answered.append(prompt)
        self._login.prompted = True
        return await self._login.ask(prompt)
