"""The secrets that a person keeps for their jobs. Nothing ever shows a value again."""

from collections.abc import Collection, Sequence
from typing import Annotated

from pydantic import StringConstraints
from sqlmodel import Session, col, delete, select

from app.accounts.models import JobSecret, Person
from app.errors import Invalid, NotFound
from app.spec.findings import validated
from app.spec.values import Text, Value, VariableName
from app.vault import Vault

MOST = 100


class _Entered(Value):
    name: Annotated[VariableName, StringConstraints(max_length=100)]
    value: Annotated[Text, StringConstraints(min_length=1)]


def held_by(session: Session, person_id: int) -> Sequence[JobSecret]:
    query = select(JobSecret).where(JobSecret.person_id == person_id)
    return session.exec(query.order_by(JobSecret.name)).all()


def save(session: Session, vault: Vault, person: Person, name: str, value: str) -> None:
    entered = validated(_Entered, {"name": name, "value": value.strip()})
    session.exec(delete(JobSecret).filter_by(person_id=person.id, name=entered.name))
    if len(held_by(session, person.id)) >= MOST:
        raise Invalid(f"You can keep {MOST} secrets. Delete one first.", field="name")
    encrypted = vault.encrypt(entered.value.encode())
    session.add(JobSecret(person_id=person.id, name=entered.name, encrypted=encrypted))


def remove(session: Session, person: Person, name: str) -> None:
    if not session.exec(delete(JobSecret).filter_by(person_id=person.id, name=name)).rowcount:
        raise NotFound("You have no such secret.")


def reveal(
    session: Session, vault: Vault, person_id: int, names: Collection[str]
) -> dict[str, str]:
    query = select(JobSecret).where(
        JobSecret.person_id == person_id, col(JobSecret.name).in_(names)
    )
    values = {row.name: vault.decrypt(row.encrypted).decode() for row in session.exec(query)}
    if missing := [name for name in names if name not in values]:
        raise Invalid(missing_message(missing[0]), field="secrets")
    return values


def missing_message(name: str) -> str:
    return f"You have no secret called {name}. Add it on your account page."
