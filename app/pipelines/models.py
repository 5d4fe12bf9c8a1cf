from datetime import datetime
from typing import Any

from sqlalchemy import JSON, Index, UniqueConstraint
from sqlmodel import Field

from app.db import Row, now
from app.pipelines.graph import Node


class Pipeline(Row, table=True):
    """One launch of a blueprint. Each node's job is the latest that names it."""

    __table_args__ = (
        UniqueConstraint("owner_id", "idempotency_key"),
        Index(None, "is_open", "owner_id", "cluster_id"),
        {"sqlite_autoincrement": True},
    )

    owner_id: int = Field(foreign_key="person.id")
    cluster_id: int = Field(foreign_key="cluster.id")
    created_at: datetime = Field(default_factory=now)
    idempotency_key: str | None = None

    name: str
    blueprint: dict[str, Any] = Field(sa_type=JSON)
    variables: dict[str, str] = Field(sa_type=JSON)
    account: str | None = None
    nodes: list[dict[str, Any]] = Field(sa_type=JSON)
    template_id: int | None = None  # It may have been deleted since.
    template_version: int | None = None

    attempts: int = 0  # Each resume is another.
    # The places of the nodes whose hand-over has begun, and is neither released nor taken back.
    handing_over: list[int] = Field(default_factory=list, sa_type=JSON)
    problem: str | None = None  # Why the last hand-over was taken back.
    cancel_requested: bool = False
    is_open: bool = True  # The steward has yet to see its end.

    @property
    def graph(self) -> list[Node]:
        return [Node.model_validate(node) for node in self.nodes]
