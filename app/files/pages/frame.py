"""What the pages of files share."""

import posixpath
from functools import partial
from typing import Annotated

from fastapi import Depends, Request, Response

from app.accounts.access import Viewer
from app.clusters.links import MemberLinks
from app.clusters.profiles import Sites
from app.errors import BatchdeckError
from app.files import names
from app.files.reports import in_bytes
from app.files.storage import Storage, areas_of
from app.web.rendering import redirect, render
from app.web.services import Db


class FilesPage:
    def __init__(self, request: Request, storage: Storage, path: str) -> None:
        self.request, self.storage = request, storage
        self.path = storage.resolve(path)
        self.folder = posixpath.dirname(self.path)
        self.address = partial(names.address, storage.seat.cluster.name)

    def show(
        self, template: str, error: BatchdeckError | None = None, **values: object
    ) -> Response:
        return render(
            self.request,
            f"files/{template}.html",
            error=error,
            seat=self.storage.seat,
            areas=areas_of(self.storage.target),
            path=self.path,
            folder=self.folder,
            name=posixpath.basename(self.path) or "/",
            trail=self._trail(),
            address=self.address,
            visible=names.visible,
            in_bytes=in_bytes,
            **values,
        )

    def go_to(self, path: str, action: str = "", **query: object) -> Response:
        return redirect(self.address(path, action, **query))

    def _trail(self) -> list[tuple[str, str]]:
        """Each folder down to the path, with its name."""
        parts = self.path.split("/")[1:] if self.path != "/" else []
        return [(part, "/" + "/".join(parts[: n + 1])) for n, part in enumerate(parts)]


async def _storage(
    viewer: Viewer, db: Db, links: MemberLinks, sites: Sites, cluster: str
) -> Storage:
    return await Storage.of(db, links, sites, viewer, cluster)


_Own = Annotated[Storage, Depends(_storage)]


async def _page(request: Request, storage: _Own, path: names.Given) -> FilesPage:
    return FilesPage(request, storage, path)


async def _page_or_home(request: Request, storage: _Own, path: str = "~") -> FilesPage:
    return FilesPage(request, storage, path)


Page = Annotated[FilesPage, Depends(_page)]
# Only what merely looks may do without a path.
PageOrHome = Annotated[FilesPage, Depends(_page_or_home)]
