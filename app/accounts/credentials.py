"""Sign-ins and API tokens: random secrets that stand for a person until revoked."""

import hashlib
import secrets
from collections.abc import Sequence
from datetime import timedelta

from sqlmodel import Session, bindparam, col, delete, select

from app.accounts import audit
from app.accounts.models import Act, ApiToken, Person, SignIn
from app.db import now
from app.errors import Invalid, NotFound

SIGN_IN_LIFETIME = timedelta(days=30)

type Kind = type[SignIn | ApiToken]

# Built once: every request asks, and building a query takes longer than running it.
_HOLDERS = {
    kind: select(Person, kind.expires_at).join(kind).where(kind.digest == bindparam("digest"))
    for kind in (SignIn, ApiToken)
}


def new_secret(prefix: str = "") -> tuple[str, str]:
    """A secret to hand out, and the digest to store."""
    secret = prefix + secrets.token_urlsafe(32)
    return secret, digest(secret)


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def start_sign_in(session: Session, person: Person, browser: str, address: str) -> str:
    session.exec(delete(SignIn).where(col(SignIn.expires_at) < now()))
    audit.record(session, person.id, Act.SIGN_IN, f"Signed in from {address}.")
    secret, stored = new_secret()
    session.add(
        SignIn(
            digest=stored,
            person_id=person.id,
            browser=browser[:300],
            address=address,
            expires_at=now() + SIGN_IN_LIFETIME,
        )
    )
    return secret


def create_token(session: Session, person: Person, label: str) -> str:
    if not 0 < len(label.strip()) <= 100:
        raise Invalid("Say in a few words what the token is for.", field="label")
    secret, stored = new_secret("bd_")
    session.add(ApiToken(digest=stored, person_id=person.id, label=label.strip()))
    return secret


def holder(session: Session, kind: Kind, secret: str) -> Person | None:
    return holder_by_digest(session, kind, digest(secret))


def holder_by_digest(session: Session, kind: Kind, stored: str) -> Person | None:
    found = session.exec(_HOLDERS[kind], params={"digest": stored}).first()
    person, expires_at = found or (None, None)
    expired = expires_at is not None and expires_at < now()
    return person if person and person.active and not expired else None


def held_by[Held: (SignIn, ApiToken)](
    session: Session, kind: type[Held], person: Person
) -> Sequence[Held]:
    query = select(kind).where(kind.person_id == person.id).order_by(col(kind.id).desc())
    return [held for held in session.exec(query) if not held.expires_at or held.expires_at > now()]


def revoke[Held: (SignIn, ApiToken)](
    session: Session, kind: type[Held], person: Person, held_id: int
) -> None:
    held = session.get(kind, held_id)
    if not held or held.person_id != person.id:
        raise NotFound("That has been revoked already.")
    session.delete(held)


def revoke_all(session: Session, kind: Kind, person: Person) -> None:
    session.exec(delete(kind).where(col(kind.person_id) == person.id))


def end_sign_in(session: Session, secret: str) -> None:
    session.exec(delete(SignIn).where(col(SignIn.digest) == digest(secret)))
