from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel

from app.accounts.access import Caller
from app.clusters.links import MemberLinks
from app.clusters.profiles import Sites
from app.files import downloads, names, uploads
from app.files.names import Given
from app.files.quotas import Metering, Report
from app.files.storage import Storage
from app.files.uploads import Key, Progress, Terms
from app.remote import files
from app.spec.values import Value
from app.web.forms import Offset
from app.web.listing import Listing, next_page
from app.web.services import Db

router = APIRouter(prefix="/clusters/{name}", tags=["files"])


async def _storage(caller: Caller, db: Db, links: MemberLinks, sites: Sites, name: str) -> Storage:
    return await Storage.of(db, links, sites, caller, name)


Own = Annotated[Storage, Depends(_storage)]


class EntryOut(BaseModel):
    name: str
    path: str
    kind: str
    size: int | None
    modified: datetime
    mode: str
    link: str | None


class Move(Value):
    to: str


def _out(entry: files.Entry) -> EntryOut:
    texts = {"name": entry.name, "path": entry.path, "link": entry.link}
    return EntryOut(
        **vars(entry) | {key: text and names.spelt(text) for key, text in texts.items()}
    )


@router.get("/files")
async def list_files(
    request: Request,
    storage: Own,
    path: str = "~",
    sort: files.Sort = "name",
    q: Annotated[str, Query(max_length=100)] = "",
    offset: Offset = 0,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 1000,
) -> Listing[EntryOut]:
    """A folder's entries, folders first."""
    selection = files.Selection(sort, q, start=offset, count=limit)
    folder = await files.list_folder(await storage.worker(), storage.resolve(path), selection)
    following = offset + limit if offset + limit < folder.total else None
    return Listing(items=list(map(_out, folder.entries)), next=next_page(request, offset=following))


@router.delete("/files", status_code=204)
async def delete_file(storage: Own, path: Given, recursive: bool = False) -> None:
    """Delete a file, a link or an empty folder, or with `recursive` a folder and all in it."""
    await storage.delete([storage.resolve(path)], recursive=recursive)


@router.get("/files/content", response_class=Response)
async def download(request: Request, storage: Own, path: Given) -> Response:
    """A file's bytes. Honours `Range` and `If-Range`."""
    return await downloads.file(await storage.worker(), storage.resolve(path), request.headers)


@router.put("/files/content", max_body_size=uploads.LARGEST)
async def upload(
    request: Request, storage: Own, path: Given, terms: Annotated[Terms, Depends()]
) -> Progress:
    """Write the body to a file, which appears or is replaced only once all of it has arrived."""
    return await uploads.receive(await storage.worker(), storage.resolve(path), terms, request)


@router.get("/files/upload")
async def get_upload(storage: Own, path: Given, upload: Key) -> Progress:
    """The offset from which an upload goes on."""
    return await uploads.progress(await storage.worker(), storage.resolve(path), upload)


@router.delete("/files/upload", status_code=204)
async def give_up_upload(storage: Own, path: Given, upload: Key) -> None:
    """Discard what has arrived of an upload."""
    await uploads.progress(await storage.worker(), storage.resolve(path), upload, give_up=True)


@router.get("/files/archive", response_class=Response)
async def download_folder(
    storage: Own, path: Given, only: Annotated[list[str] | None, Query()] = None
) -> Response:
    """A folder, or `only` some names in it, as a tar archive."""
    folder = storage.resolve(path)
    chosen = storage.children(folder, only or [])
    return await downloads.archive(await storage.worker(), folder, chosen)


@router.post("/files/folder", status_code=201)
async def create_folder(storage: Own, path: Given) -> EntryOut:
    """Create a folder, and those above it."""
    await files.new_folder(worker := await storage.worker(), folder := storage.resolve(path))
    return _out(await files.examine(worker, folder))


@router.post("/files/move")
async def move_file(storage: Own, path: Given, body: Move) -> EntryOut:
    """Rename or move within one file system. Nothing is ever replaced."""
    await storage.move(storage.resolve(path), to := storage.resolve(body.to, "to"))
    return _out(await files.examine(await storage.worker(), to))


@router.get("/images")
async def list_images(storage: Own) -> Listing[EntryOut]:
    """The container images in the profile's folders, newest first."""
    return Listing(items=list(map(_out, await storage.images())))


@router.get("/quotas")
async def get_quotas(storage: Own, quotas: Metering, fresh: bool = False) -> Report:
    """Space and files used in each storage area, at most five minutes old."""
    return await quotas.of(storage.seat, storage.target, fresh=fresh)
