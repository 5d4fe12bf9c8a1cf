"""Bringing in exported files, or a folder of scripts on a cluster."""

from fastapi import APIRouter, Request, Response
from starlette.datastructures import UploadFile

from app.accounts.access import Viewer
from app.clusters.alerts import Seats
from app.clusters.links import MemberLinks
from app.clusters.profiles import Sites
from app.composer import collecting
from app.errors import BatchdeckError, Invalid
from app.library import files
from app.web.forms import Typed
from app.web.rendering import render
from app.web.services import Db

PAGE = "library/import.html"

router = APIRouter(prefix="/templates")


@router.get("/import")
async def import_form(
    request: Request, seats: Seats, cluster: str = "", path: str = ""
) -> Response:
    return render(request, PAGE, seats=seats, cluster=cluster, path=path)


@router.post("/import")
async def import_files(
    request: Request, viewer: Viewer, seats: Seats, db: Db, sites: Sites
) -> Response:
    uploads = [
        (upload.filename, await upload.read(files.LARGEST + 1))
        for upload in (await request.form()).getlist("file")
        if isinstance(upload, UploadFile) and upload.filename
    ]
    if not uploads:
        error = Invalid("Choose one or more files.", field="file")
        return render(request, PAGE, error=error, seats=seats)
    collected = await collecting.from_files(db, sites, viewer, uploads)
    return render(request, PAGE, seats=seats, collected=collected)


@router.post("/import-folder")
async def import_folder(
    request: Request,
    viewer: Viewer,
    seats: Seats,
    db: Db,
    sites: Sites,
    links: MemberLinks,
    cluster: Typed = "",
    path: Typed = "",
) -> Response:
    try:
        collected = await collecting.from_folder(db, links, sites, viewer, cluster, path)
    except BatchdeckError as error:
        return render(request, PAGE, error=error, seats=seats, cluster=cluster, path=path)
    return render(request, PAGE, seats=seats, cluster=cluster, path=path, collected=collected)
