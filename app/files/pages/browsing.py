"""The browser. Its frame comes at once, and fetches the parts that wait for the cluster."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from app.clusters.alerts import Seats
from app.errors import BatchdeckError
from app.files import previews, uploads
from app.files.pages.frame import PageOrHome
from app.files.quotas import Metering
from app.files.storage import area_of
from app.remote import files
from app.web.rendering import redirect, render

ROWS = 200

router = APIRouter(prefix="/files")


@router.get("")
async def start(request: Request, seats: Seats) -> Response:
    if seat := next((seat for seat in seats if seat.is_set_up and not seat.switched_off), None):
        return redirect(f"/files/{seat.cluster.name}")
    return render(request, "files/unconnected.html", seat=None)


@router.get("/{cluster}")
async def browse(
    page: PageOrHome, seats: Seats, quotas: Metering, go: str | None = None
) -> Response:
    seat, target = page.storage.seat, page.storage.target
    if not seat.is_set_up:
        return page.show("unconnected")
    if go is not None:  # Typed, so meant as a shell would take it.
        return page.go_to(page.storage.resolve(target.with_variables(go)))
    return page.show(
        "browse",
        seats=[seat for seat in seats if seat.is_set_up and not seat.switched_off],
        report=quotas.known(seat),
        current=area_of(target, page.path),
    )


@router.get("/{cluster}/view")
async def view(
    page: PageOrHome,
    sort: files.Sort = "name",
    q: Annotated[str, Query(max_length=100)] = "",
    hidden: bool = False,
    start: Annotated[int, Query(ge=0, le=10**9)] = 0,
    end: bool = False,
) -> Response:
    try:
        worker = await page.storage.worker()
        entry = await files.examine(worker, page.path)
        if entry.kind != "folder":
            preview = await previews.preview(worker, entry, of_end=end)
            return page.show("file", entry=entry, preview=preview, end=end)
        selection = files.Selection(sort, q, hidden or q.startswith("."), start, ROWS)
        listing = await files.list_folder(worker, page.path, selection)
    except BatchdeckError as error:
        return page.show("problem", error)
    return page.show(
        "folder", listing=listing, selection=selection, name_of_draft=uploads.name_of_draft
    )


@router.get("/{cluster}/quotas")
async def show_quotas(page: PageOrHome, quotas: Metering, fresh: bool = False) -> Response:
    seat, target = page.storage.seat, page.storage.target
    current = area_of(target, page.path)
    try:
        report = await quotas.of(seat, target, fresh=fresh)
    except BatchdeckError as error:
        return page.show("areas", error, report=quotas.known(seat), current=current)
    return page.show("areas", report=report, current=current)
