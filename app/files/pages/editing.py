"""The editor. Whatever goes wrong with a save, the typed text comes back in it."""

import asyncio

from fastapi import APIRouter, Response

from app.errors import BatchdeckError, Conflict, Invalid
from app.files import previews, texts, uploads
from app.files.pages.frame import Page
from app.files.previews import Excerpt
from app.remote.errors import RemoteFileChanged, RemoteFileMissing
from app.web.diffs import diff

router = APIRouter(prefix="/files")


@router.get("/{cluster}/edit")
async def edit(page: Page) -> Response:
    found = await previews.for_editing(await page.storage.worker(), page.path)
    return page.show("edit", text=texts.editable(found.data), based_on=found.version, changes=None)


@router.post("/{cluster}/edit")
async def save(page: Page) -> Response:
    form = await page.request.form(max_part_size=12 * texts.LARGEST_EDITED)
    if "text" not in form:
        raise Invalid("No text was sent.", field="text")
    text, based_on = texts.as_typed(str(form["text"])), str(form.get("based_on", ""))
    try:
        current = await _current(page)
        theirs = texts.editable(current.data)
        if current.version and theirs == text:  # As after a save whose answer was lost.
            return page.go_to(page.path, saved=1)
        if current.version != based_on:
            change = "changed" if current.version else "deleted"
            conflict = Conflict(f"Not saved: the file was {change} after you opened it.")
            changes = await asyncio.to_thread(diff, theirs, text)
            return page.show("edit", conflict, text=text, based_on=current.version, changes=changes)
        data = texts.encoded(text, current.data)
        await uploads.save(await page.storage.worker(), page.path, data, replaces=based_on)
    except RemoteFileChanged:
        moving = Conflict("Not saved: the file is being changed just now. Save again to compare.")
        return page.show("edit", moving, text=text, based_on=based_on, changes=None)
    except BatchdeckError as error:
        return page.show("edit", error, text=text, based_on=based_on, changes=None)
    return page.go_to(page.path, saved=1)


async def _current(page: Page) -> Excerpt:
    try:
        return await previews.for_editing(await page.storage.worker(), page.path)
    except RemoteFileMissing:
        return Excerpt(b"", 0, uploads.NOTHING)
