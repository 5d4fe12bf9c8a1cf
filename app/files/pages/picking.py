"""What the composer shows of a cluster's files: its picker, and the images to choose from."""

import posixpath
from contextlib import suppress
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from app.errors import BatchdeckError
from app.files import names
from app.files.pages.frame import FilesPage, PageOrHome
from app.remote import files
from app.remote.errors import RemoteError

router = APIRouter(prefix="/files")


@router.get("/{cluster}/pick")
async def pick(
    page: PageOrHome,
    kind: Literal["folder", "any"] = "any",
    q: Annotated[str, Query(max_length=100)] = "",
    typed: str = "",
    workdir: str = "",
) -> Response:
    """The folder at `path`, or at first the nearest one to what the field holds."""
    try:
        if "path" not in page.request.query_params:
            page = await _nearest(page, typed, workdir)
        selection = files.Selection(match=q, hidden=q.startswith("."))
        listing = await files.list_folder(await page.storage.worker(), page.path, selection)
    except BatchdeckError as error:
        return page.show("picker", error, listing=None, kind=kind)
    return page.show("picker", listing=listing, kind=kind)


async def _nearest(page: FilesPage, typed: str, workdir: str) -> FilesPage:
    target, worker = page.storage.target, await page.storage.worker()
    start = typed if typed.startswith(("~", "$")) else posixpath.join(workdir or "~", typed)
    path = page.storage.resolve(target.expand(start))
    while path != "/":
        with suppress(RemoteError):
            if (await files.examine(worker, path)).kind == "folder":
                break
        path = posixpath.dirname(path)
    return FilesPage(page.request, page.storage, names.spelt(path))


@router.get("/{cluster}/images")
async def list_images(page: PageOrHome) -> Response:
    folders = page.storage.target.profile.container_folders
    try:
        return page.show("images", images=await page.storage.images(), folders=folders)
    except BatchdeckError as error:
        return page.show("images", error, images=[], folders=folders)
