"""Bringing an existing script into the composer."""

from fastapi import APIRouter, Response
from starlette.datastructures import UploadFile

from app.clusters import connections
from app.clusters.links import MemberLinks
from app.composer import form, importing, sheet, starting
from app.composer.form import Values
from app.composer.pages.composing import ComposerPage, Page
from app.errors import BatchdeckError
from app.jobs import converting, mending
from app.spec.body.supervising import is_supervised
from app.spec.findings import info, validated
from app.spec.resources import Resources
from app.spec.values import LONGEST_SCRIPT
from app.web.rendering import render

router = APIRouter(prefix="/compose/import")


def _form(page: ComposerPage, values: Values, error: BatchdeckError | None = None) -> Response:
    seat = sheet.choose_seat(page.seats, values.get("cluster"))
    context = {"seats": page.seats, "seat": seat, "values": values}
    return render(page.request, "composer/import.html", error=error, **context)


@router.get("")
async def import_form(page: Page, cluster: str = "", path: str = "") -> Response:
    return _form(page, {"cluster": cluster, "path": path})


@router.post("")
async def import_script(page: Page, links: MemberLinks) -> Response:
    values = await page.values()
    try:
        seat = await page.db.read(connections.working_seat, page.viewer, values.get("cluster", ""))
        text, upload = values.get("script", ""), (await page.request.form()).get("file")
        if isinstance(upload, UploadFile) and upload.filename:
            text = mending.decode(await upload.read(LONGEST_SCRIPT + 1))
        brought = await importing.bring(
            links, page.sites, seat, text, values.get("path", "").strip()
        )
        overrides = validated(Resources, {"directives": brought.directives})
        filled = starting.unchanged(brought.script, brought.folder, brought.arguments, overrides)
        findings = brought.findings
        if is_supervised(brought.script):
            findings = [*findings, info("Batchdeck wrote this script, so it stays as it is.", None)]
        elif values.get("as") != "script" or brought.foreign:
            spec, findings = converting.as_spec(page.sites, seat, brought)
            filled = form.fill(spec)
    except BatchdeckError as error:
        return _form(page, values, error)
    return await page.show(filled | {"cluster": seat.cluster.name}, imported=findings)
