from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import JSON, UniqueConstraint
from sqlmodel import Field

from app.db import Row, now
from app.schedulers.reports import State

JOB = "job"


class Visibility(StrEnum):
    PRIVATE = "private"
    GROUP = "group"
    LAB = "lab"


class Template(Row, table=True):
    """Whose it is and who sees it. What it holds is in its versions."""

    # Jobs keep the id of a deleted template, so no other may get it.
    __table_args__ = ({"sqlite_autoincrement": True},)

    author_id: int | None = Field(default=None, foreign_key="person.id", index=True)
    recipe: str | None = Field(default=None, unique=True)  # A starter has this, and no author.
    visibility: Visibility = Visibility.PRIVATE
    group_id: int | None = Field(default=None, foreign_key="group.id", ondelete="SET NULL")
    archived: bool = False

    # From the latest version, for lists and searches.
    latest: int = 0
    kind: str = JOB
    name: str = ""
    summary: str = ""
    words: str = ""
    updated_at: datetime = Field(default_factory=now)


class Version(Row, table=True):
    """One save. Its content never changes."""

    __table_args__ = (UniqueConstraint("template_id", "number"),)

    template_id: int = Field(foreign_key="template.id", ondelete="CASCADE")
    number: int
    saved_by: int | None = Field(default=None, foreign_key="person.id")
    saved_at: datetime = Field(default_factory=now)
    note: str = ""
    kind: str = JOB  # Of its `Document`.
    content: dict[str, Any] = Field(sa_type=JSON)
    # One that was only ever private stays so: it may hold what was taken out before sharing.
    shared: bool = False


class Pin(Row, table=True):
    """A supervisor recommends the template to a group."""

    __table_args__ = (UniqueConstraint("template_id", "group_id"),)

    template_id: int = Field(foreign_key="template.id", ondelete="CASCADE")
    group_id: int = Field(foreign_key="group.id", ondelete="CASCADE")


class Review(Row, table=True):
    """The person wrote, or has read, what has this fingerprint."""

    __table_args__ = (UniqueConstraint("person_id", "fingerprint"),)

    person_id: int = Field(foreign_key="person.id")
    fingerprint: str


class Snapshot(Row, table=True):
    """A job as it was when its owner asked a group, or one supervisor, for help."""

    __table_args__ = ({"sqlite_autoincrement": True},)

    job_id: int = Field(foreign_key="job.id", ondelete="CASCADE", index=True)
    owner_id: int = Field(foreign_key="person.id")
    group_id: int | None = Field(default=None, foreign_key="group.id", ondelete="CASCADE")
    supervisor_id: int | None = Field(default=None, foreign_key="person.id")
    taken_at: datetime = Field(default_factory=now)
    question: str = ""

    name: str
    cluster: str
    task: int | None = None
    state: State
    exit_code: int | None = None
    script: str
    logs: dict[str, str] = Field(sa_type=JSON)  # The end of each stream.
    diagnosis: dict[str, str] | None = Field(default=None, sa_type=JSON)  # A title and a remedy.
