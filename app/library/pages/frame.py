"""What the pages of one template share."""

from functools import cached_property
from typing import Annotated

from fastapi import Depends, Request, Response

from app.accounts.access import Viewer
from app.errors import BatchdeckError
from app.library import access, framing
from app.library.access import Opened
from app.library.content import Content
from app.library.documents import Document
from app.web.forms import AnyId, Id
from app.web.rendering import render
from app.web.services import Db


async def _open(viewer: Viewer, db: Db, template_id: Id, version: AnyId | None = None) -> Opened:
    return await db.read(access.opened, viewer, template_id, version)


class TemplatePage:
    def __init__(
        self, request: Request, viewer: Viewer, db: Db, opened: Annotated[Opened, Depends(_open)]
    ) -> None:
        self.request, self.viewer, self.db = request, viewer, db
        self.opened, self.template = opened, opened.template
        self.document = Document.of(opened.version)
        self.address = f"/templates/{self.template.id}"

    @cached_property
    def content(self) -> Content:
        return Content.of(self.opened.version)

    async def show(self, tab: str, error: BatchdeckError | None, **context: object) -> Response:
        return render(
            self.request,
            f"library/{tab}.html",
            error=error,
            tab=tab,
            content=self.document,
            **await self.db.read(framing.context, self.viewer, self.opened),
            **context,
        )


Page = Annotated[TemplatePage, Depends()]
