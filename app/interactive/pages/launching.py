"""The form that starts a session, with the composer's own fields and checks."""

import contextlib
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from app.clusters import connections
from app.clusters.surveys import Surveying
from app.composer import form, sheet, starting
from app.composer.form import Values
from app.composer.framing import FormPage
from app.composer.preflight import Checking, Verdict
from app.errors import BatchdeckError
from app.interactive import sessions
from app.interactive.sessions import PRESETS, Kind
from app.jobs import records
from app.jobs.desk import JobDesk
from app.spec.job import JobSpec
from app.web.forms import AnyId
from app.web.rendering import redirect, render

router = APIRouter(prefix="/interactive/new")


@dataclass
class Launcher(FormPage):
    preflight: Checking
    kind: Kind = Kind.SHELL

    async def show(self, values: Values, error: BatchdeckError | None = None) -> Response:
        draft, verdict = None, Verdict([], None)
        findings = list(sheet.findings_of(error)) if error else []
        try:
            draft = sessions.draft_of(self.sites, self.seat(values), self.kind, values)
            verdict = self.preflight.known(self.viewer.id, draft)
            findings += [*draft.findings, *verdict.findings]
        except BatchdeckError as failure:
            findings += sheet.findings_of(failure)
        return render(
            self.request,
            "interactive/new.html",
            error=error,
            session_kind=self.kind,
            presets=PRESETS,
            draft=draft,
            findings=[found for found in dict.fromkeys(findings) if found.field != "command"],
            estimate=verdict.estimate,
            **await self.fields(values, draft.spec if draft else None),
        )


Page = Annotated[Launcher, Depends()]


@router.get("")
async def new(
    page: Page,
    surveys: Surveying,
    cluster: str = "",
    again: Annotated[AnyId | None, Query()] = None,
) -> Response:
    if again:
        own = await page.db.read(records.own_job, page.viewer, again)
        if not own.job.session_kind:
            return redirect(f"/compose?again={again}")
        page.kind, seat = Kind(own.job.session_kind), own.seat
        source = await page.db.read(records.source_of, own.job)
        values = form.fill(JobSpec.model_validate(source.spec))
    else:
        seat = sheet.choose_seat(page.seats, cluster)
        values = {"modules": " ".join(page.sites.named(seat.cluster.profile).default_modules)}
        if last := await page.db.read(records.latest_source, page.viewer, seat.cluster.id):
            values = starting.surroundings(last[0])
        has_queue = page.sites.scheduler(seat.cluster).vocabulary
        values |= PRESETS["cpu"].fields() if has_queue else {}
    surveys.refresh(seat)
    return await page.show(values | {"cluster": seat.cluster.name})


@router.post("/preview")
async def preview(page: Page) -> Response:
    return await page.show(await page.values())


@router.post("/check")
async def check(page: Page) -> Response:
    values = await page.values()
    with contextlib.suppress(BatchdeckError):  # The preview has said what is wrong.
        seat = await page.db.read(connections.working_seat, page.viewer, values.get("cluster", ""))
        draft = sessions.draft_of(page.sites, seat, page.kind, values)
        await page.preflight.run(page.viewer.id, draft)
    return Response(status_code=204, headers={"HX-Trigger": "checked"})


@router.post("")
async def start(page: Page, desk: JobDesk) -> Response:
    values = await page.values()
    try:
        seat = await page.db.read(connections.working_seat, page.viewer, values.get("cluster", ""))
        draft = sessions.draft_of(page.sites, seat, page.kind, values)
        job = await desk.submit(page.viewer, draft, sheet.idempotency_key(values, draft))
    except BatchdeckError as error:
        return await page.show(values, error)
    return redirect(f"/interactive/jobs/{job.id}")
