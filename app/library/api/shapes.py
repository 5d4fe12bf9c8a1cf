"""Templates as the API shows them."""

from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel
from sqlmodel import Session

from app.library import track_record
from app.library.access import Opened
from app.library.authoring import Author
from app.library.documents import Document
from app.library.models import Template, Visibility
from app.library.parameters import Parameter
from app.library.track_record import TrackRecord
from app.spec.findings import Finding


class TemplateOut(BaseModel):
    id: int
    kind: str
    name: str
    summary: str
    author: str | None  # A starter has none.
    visibility: Visibility
    group: str | None
    archived: bool
    latest: int
    updated_at: datetime

    @classmethod
    def of(cls, template: Template, **more: object) -> Self:
        return cls.model_validate(template.model_dump() | more)


class Listed(TemplateOut):
    pinned: bool
    runs: int


class TemplateDetail(TemplateOut):
    version: int
    description: str = ""
    spec: dict[str, Any] | None = None
    script: str | None = None
    folder: str | None = None
    arguments: list[str] = []
    overrides: dict[str, Any] | None = None
    steps: list[dict[str, Any]] = []  # Of a pipeline.
    repeat: dict[str, Any] | None = None
    parameters: list[Parameter] = []
    track_record: TrackRecord
    findings: list[Finding]  # For its author: what looks like a token or a personal path.


def detail(session: Session, reader: Author, opened: Opened) -> TemplateDetail:
    is_theirs = opened.template.author_id == reader.person.id
    return TemplateDetail.of(
        opened.template,
        **opened.version.content,
        author=opened.author and opened.author.name,
        group=opened.group and opened.group.name,
        version=opened.version.number,
        track_record=track_record.of(session, opened.template.id),
        findings=reader.concerns(Document.of(opened.version)) if is_theirs else [],
    )
