from datetime import datetime

from sqlalchemy import Index, UniqueConstraint
from sqlmodel import Field, SQLModel

from app.db import Row, now
from app.schedulers.reports import State


class LeftOut(SQLModel, table=True):
    """A cluster account of a member's that is none of this group's business."""

    person_id: int = Field(foreign_key="person.id", primary_key=True)
    group_id: int = Field(foreign_key="group.id", primary_key=True)
    cluster_id: int = Field(foreign_key="cluster.id", primary_key=True)
    account: str = Field(primary_key=True)


class FormerConnection(SQLModel, table=True):
    """How far a member's records reached when they disconnected."""

    person_id: int = Field(foreign_key="person.id", primary_key=True)
    cluster_id: int = Field(foreign_key="cluster.id", primary_key=True, ondelete="CASCADE")
    login: str = Field(primary_key=True)
    history_from: datetime
    checked_at: datetime


class Watch(Row, table=True):
    """A group's cluster account, which one of its supervisors reads with their own login."""

    __table_args__ = (
        UniqueConstraint("group_id", "cluster_id", "account"),
        {"sqlite_autoincrement": True},
    )

    group_id: int = Field(foreign_key="group.id")
    cluster_id: int = Field(foreign_key="cluster.id")
    account: str
    reader_id: int = Field(foreign_key="person.id")
    created_at: datetime = Field(default_factory=now)

    history_from: datetime | None = None
    history_until: datetime | None = None
    problem: str | None = None


class SeenJob(Row, table=True):
    """A job in a watched account. It is no `Job`, since its owner may be a stranger here."""

    __table_args__ = (Index(None, "watch_id", "scheduler_id"), {"sqlite_autoincrement": True})

    watch_id: int = Field(foreign_key="watch.id", ondelete="CASCADE")
    unix_user: str
    scheduler_id: str
    name: str
    submitted_at: datetime


class SeenRun(SQLModel, table=True):
    """The part of a `Run` that reports need, under the same names."""

    job_id: int = Field(foreign_key="seenjob.id", primary_key=True, ondelete="CASCADE")
    task: int = Field(primary_key=True)
    submitted_at: datetime = Field(primary_key=True)

    state: State
    started_at: datetime
    ended_at: datetime | None = None
    account: str | None = None
    cpus: int | None = None
    memory: int | None = None
    gpus: int | None = None
    gpu_model: str | None = None
    cpu_seconds: float | None = None
    peak_memory: int | None = None
