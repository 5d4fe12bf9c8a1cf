"""Creating, renaming and deleting."""

import posixpath
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Response

from app.errors import BatchdeckError, Invalid
from app.files import names, uploads
from app.files.pages.frame import Page
from app.remote import files
from app.web.forms import Typed

Kind = Literal["folder", "file"]

router = APIRouter(prefix="/files")


@router.get("/{cluster}/new")
async def ask_name(page: Page, kind: Kind = "folder") -> Response:
    return page.show("new", kind=kind, typed="")


@router.post("/{cluster}/new")
async def create(page: Page, kind: Kind = "folder", name: Typed = "") -> Response:
    try:
        path, worker = names.child(page.path, name.strip()), await page.storage.worker()
        if kind == "folder":
            await files.new_folder(worker, path)
            return page.go_to(path)
        await uploads.save(worker, path, b"", replaces=uploads.NOTHING)
    except BatchdeckError as error:
        error.field = "name"
        return page.show("new", error, kind=kind, typed=name)
    return page.go_to(path, "edit")


@router.get("/{cluster}/rename")
async def ask_new_name(page: Page) -> Response:
    return page.show("rename", typed=names.visible(posixpath.basename(page.path)))


@router.post("/{cluster}/rename")
async def rename(page: Page, to: Typed = "") -> Response:
    try:
        if (target := _destination(page, to)) != page.path:
            await page.storage.move(page.path, target)
    except BatchdeckError as error:
        error.field = "to"
        return page.show("rename", error, typed=to)
    return page.go_to(posixpath.dirname(target))


def _destination(page: Page, to: str) -> str:
    """A name renames it, and a path moves it. One that ends in a slash keeps its name."""
    if to in ("~", ".."):  # A file called ~ invites `rm -r ~`.
        to += "/"
    if "/" not in to:
        return names.child(page.folder, to)
    if not to.startswith(("~", "$")):
        to = posixpath.join(names.spelt(page.folder), to)
    target = page.storage.resolve(to)
    return posixpath.join(target, posixpath.basename(page.path)) if to.endswith("/") else target


@router.get("/{cluster}/delete")
async def confirm_deletion(
    page: Page, only: Annotated[list[str] | None, Query()] = None
) -> Response:
    paths = _chosen(page, only)
    tally = await files.tally(await page.storage.worker(), paths, seconds=1)
    return page.show("delete", chosen=list(map(posixpath.basename, paths)), tally=tally)


@router.post("/{cluster}/delete")
async def delete(page: Page, only: Annotated[list[str] | None, Form()] = None) -> Response:
    paths = _chosen(page, only)
    try:
        await page.storage.delete(paths, recursive=True)
    except BatchdeckError as error:
        return page.show("delete", error, chosen=list(map(posixpath.basename, paths)), tally=None)
    return page.go_to(page.path)


def _chosen(page: Page, only: list[str] | None) -> list[str]:
    if not only:
        raise Invalid("Tick what you want to delete first.")
    return page.storage.children(page.path, only)
