import hashlib
import secrets
from collections.abc import Mapping, Sequence
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from app.accounts.access import Viewer
from app.clusters import connections
from app.clusters.alerts import Seats
from app.clusters.connections import Seat
from app.clusters.profiles import Profiles, Sites
from app.composer.form import fill_form, read_form
from app.errors import BatchdeckError
from app.jobs import drafts, records
from app.jobs.desk import JobDesk
from app.jobs.drafts import Draft
from app.spec.findings import Blocked, Finding
from app.spec.job import JobSpec
from app.web.forms import LARGEST_ID
from app.web.rendering import redirect, render
from app.web.services import Db

router = APIRouter(prefix="/compose")


def _draft(profiles: Profiles, seat: Seat, values: Mapping[str, str]) -> Draft:
    if "script" in values:
        return drafts.from_script(profiles, seat, values["script"].replace("\r\n", "\n"))
    return drafts.from_spec(profiles, seat, read_form(values))


def _findings(error: BatchdeckError) -> Sequence[Finding]:
    if isinstance(error, Blocked):
        return error.findings
    return [Finding(severity="error", message=error.message, field=error.field)]


def _show(
    request: Request,
    profiles: Profiles,
    seats: list[Seat],
    values: dict[str, str],
    error: BatchdeckError | None = None,
) -> Response:
    ready = [seat for seat in seats if seat.is_set_up] or seats
    seat = next((seat for seat in seats if seat.cluster.name == values.get("cluster")), ready[0])
    shown = values if values.get("command", "").strip() else values | {"command": "# Your command"}
    try:
        draft = _draft(profiles, seat, shown)
        findings = draft.findings
    except BatchdeckError as problem:
        draft, findings = None, list(_findings(problem))
    return render(
        request,
        "composer/compose.html",
        error=error,
        seats=seats,
        seat=seat,
        profile=profiles.named(seat.cluster.profile),
        values=values,
        draft=draft,
        findings=list(dict.fromkeys([*(_findings(error) if error else ()), *findings])),
    )


async def _values(request: Request) -> dict[str, str]:
    return {name: value for name, value in (await request.form()).items() if isinstance(value, str)}


@router.get("")
async def compose(
    request: Request,
    viewer: Viewer,
    seats: Seats,
    db: Db,
    sites: Sites,
    cluster: str = "",
    again: Annotated[int | None, Query(ge=1, le=LARGEST_ID)] = None,
) -> Response:
    if not seats:
        return redirect("/")
    values = {"cluster": cluster, "nonce": secrets.token_hex(8)}
    if again:
        own = await db.read(records.own_job, viewer, again)
        source = await db.read(records.source_of, own.job)
        values["cluster"] = own.seat.cluster.name
        values |= (
            fill_form(JobSpec.model_validate(source.spec))
            if source.spec
            else {"script": source.script}
        )
    return _show(request, sites, seats, values)


@router.post("/preview")
async def preview(request: Request, seats: Seats, sites: Sites) -> Response:
    if not seats:
        return redirect("/")
    return _show(request, sites, seats, await _values(request))


@router.post("")
async def submit(
    request: Request, viewer: Viewer, seats: Seats, db: Db, sites: Sites, desk: JobDesk
) -> Response:
    values = await _values(request)
    seat = await db.read(connections.seat_at, viewer, values.get("cluster", ""))
    try:
        await db.read(connections.working_seat, viewer, seat.cluster.name)
        draft = _draft(sites, seat, values)
        # A double click makes one job; going back and changing something makes another.
        sent = f"{values.get('nonce') or secrets.token_hex()} {seat.cluster.name} {draft.script}"
        job = await desk.submit(viewer, draft, hashlib.sha256(sent.encode()).hexdigest())
    except BatchdeckError as error:
        return _show(request, sites, seats, values, error)
    return redirect(f"/jobs/{job.id}")
