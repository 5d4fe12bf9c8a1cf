"""Downloads, and what the page's uploader speaks to."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from app.files import downloads, uploads
from app.files.pages.frame import Page
from app.files.uploads import Key, Progress, Terms

router = APIRouter(prefix="/files")


@router.get("/{cluster}/content")
async def download(page: Page) -> Response:
    return await downloads.file(await page.storage.worker(), page.path, page.request.headers)


@router.get("/{cluster}/archive")
async def download_folder(
    page: Page, only: Annotated[list[str] | None, Query()] = None
) -> Response:
    chosen = page.storage.children(page.path, only or [])
    return await downloads.archive(await page.storage.worker(), page.path, chosen)


@router.put("/{cluster}/upload", max_body_size=uploads.LARGEST)
async def upload(page: Page, terms: Annotated[Terms, Depends()]) -> Progress:
    return await uploads.receive(await page.storage.worker(), page.path, terms, page.request)


@router.get("/{cluster}/upload")
async def show_progress(page: Page, upload: Key) -> Progress:
    return await uploads.progress(await page.storage.worker(), page.path, upload)


@router.delete("/{cluster}/upload")
async def give_up(page: Page, upload: Key) -> Progress:
    return await uploads.progress(await page.storage.worker(), page.path, upload, give_up=True)
