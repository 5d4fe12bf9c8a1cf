from datetime import datetime
from enum import StrEnum

from sqlalchemy import UniqueConstraint
from sqlmodel import Field

from app.db import Row, now


class Role(StrEnum):
    ADMIN = "admin"
    SUPERVISOR = "supervisor"
    MEMBER = "member"

    @property
    def label(self) -> str:
        return "Administrator" if self is Role.ADMIN else self.capitalize()


class Person(Row, table=True):
    name: str = Field(unique=True)
    role: Role
    password_hash: str | None = None
    sso_identity: str | None = Field(default=None, unique=True)
    active: bool = True
    created_at: datetime = Field(default_factory=now)

    @property
    def is_admin(self) -> bool:
        return self.role is Role.ADMIN


class Group(Row, table=True):
    name: str = Field(unique=True)


class Membership(Row, table=True):
    """A person who has agreed to be in a group."""

    __table_args__ = (UniqueConstraint("person_id", "group_id"),)

    person_id: int = Field(foreign_key="person.id")
    group_id: int = Field(foreign_key="group.id")
    leads: bool = False


class Offer(Row, table=True):
    """A place in a group, which the person has yet to accept."""

    __table_args__ = (UniqueConstraint("person_id", "group_id"),)

    person_id: int = Field(foreign_key="person.id")
    group_id: int = Field(foreign_key="group.id")
    leads: bool = False
    created_at: datetime = Field(default_factory=now)


class Departure(Row, table=True):
    """A former member, whose usage until then stays in the group's reports."""

    __table_args__ = (UniqueConstraint("person_id", "group_id"),)

    person_id: int = Field(foreign_key="person.id")
    group_id: int = Field(foreign_key="group.id")
    left_at: datetime = Field(default_factory=now)


class Credential(Row):
    """A random secret, of which only a digest is kept."""

    digest: str = Field(unique=True)
    created_at: datetime = Field(default_factory=now)
    expires_at: datetime | None = None


class Invitation(Credential, table=True):
    role: Role
    group_id: int | None = Field(default=None, foreign_key="group.id")
    note: str = ""
    invited_by: int | None = Field(default=None, foreign_key="person.id")
    # Set when the person exists already and has only a password to choose.
    person_id: int | None = Field(default=None, foreign_key="person.id")


class SignIn(Credential, table=True):
    person_id: int = Field(foreign_key="person.id", index=True)
    browser: str
    address: str

    @property
    def browser_name(self) -> str:
        # In this order, since each also claims to be those after it.
        names = {"Edg/": "Edge", "Firefox/": "Firefox", "Chrome/": "Chrome", "Safari/": "Safari"}
        return next((name for sign, name in names.items() if sign in self.browser), "A browser")


class ApiToken(Credential, table=True):
    person_id: int = Field(foreign_key="person.id", index=True)
    label: str


class Secret(Row):
    """Something encrypted, which nobody inherits by choosing a new password for its owner."""

    person_id: int = Field(foreign_key="person.id")
    encrypted: bytes


class JobSecret(Secret, table=True):
    """A value such as HF_TOKEN that a person's jobs may ask for by name."""

    __table_args__ = (UniqueConstraint("person_id", "name"),)

    name: str
    saved_at: datetime = Field(default_factory=now)


class Act(StrEnum):
    SIGN_IN = "sign-ins"
    CONNECTION = "connections"
    SUBMISSION = "submissions"
    SHARING = "sharing"
    ADMINISTRATION = "administration"


class AuditEntry(Row, table=True):
    at: datetime = Field(default_factory=now)
    person_id: int | None = Field(foreign_key="person.id", index=True)
    act: Act = Field(index=True)
    text: str
