"""A template's own page: a short form of its parameters, beside the script that they make."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Response

from app.accounts import job_secrets
from app.clusters.alerts import Seats
from app.clusters.profiles import Sites
from app.clusters.surveys import Surveying
from app.composer import answers, form, framing, sheet, suggestions
from app.composer.form import Values
from app.errors import BatchdeckError
from app.jobs import records, reruns
from app.jobs.desk import JobDesk
from app.library import prose, running, track_record
from app.library.models import JOB
from app.library.pages.frame import Page
from app.spec.arrays import parse_tasks
from app.spec.body.setting_up import secrets_in
from app.web.rendering import redirect

_NO_FORM: dict[str, Any] = {"seat": None, "values": {}, "findings": []}

router = APIRouter(prefix="/templates/{template_id}")


@dataclass
class RunPage:
    page: Page
    seats: Seats
    sites: Sites

    async def values(self) -> Values:
        return answers.sent(await self.page.request.form())

    async def show(self, values: Values, error: BatchdeckError | None = None) -> Response:
        page, db = self.page, self.page.db
        return await page.show(
            "run",
            error,
            description=prose.as_html(page.content.description),
            record=await db.read(track_record.of, page.template.id),
            unread=await db.read(running.unread, page.viewer, page.opened),
            **await self._form(values, error) if self.seats else _NO_FORM,
        )

    async def _form(self, values: Values, error: BatchdeckError | None) -> dict[str, Any]:
        place = framing.place_of(self.sites, self.seats, values)
        page, db, seat = self.page, self.page.db, place["seat"]
        draft, findings = answers.preview_of(self.sites, seat, page.opened, values)
        findings = [
            *map(answers.beside_its_field, sheet.findings_of(error) if error else ()),
            *findings,
        ]
        asked = reruns.Request.drafted(self.sites, draft).resources if draft else None
        if asked:
            runs = await db.read(suggestions.template_runs, page.template.id, seat.cluster.id)
            findings += suggestions.suggest(runs, asked, form.OVERRIDE)
        held = {secret.name for secret in await db.read(job_secrets.held_by, page.viewer.id)}
        return place | {
            "draft": draft,
            "asked": asked,
            "task_count": len(parse_tasks(draft.plan.array)) if draft else 0,
            "secrets": {name: name in held for name in secrets_in(draft.script if draft else "")},
            "findings": list(dict.fromkeys(findings)),
        }


Running = Annotated[RunPage, Depends()]


@router.get("")
async def show(run: Running, surveys: Surveying) -> Response:
    page = run.page
    if page.template.kind != JOB:
        return redirect(f"{page.address}/{page.template.kind}?{page.request.url.query}".rstrip("?"))
    values = answers.initial(page.content.parameters)
    last, cluster = await page.db.read(records.latest_source, page.viewer, None) or (None, "")
    if run.seats:
        seat = sheet.seat_to_start_on(run.seats, cluster)
        surveys.refresh(seat)
        values["cluster"] = seat.cluster.name
        # A template holds no account, so the member's usual one is the best guess.
        if last and last.spec and cluster == seat.cluster.name:
            values[f"{form.OVERRIDE}account"] = last.spec.get("account", "")
    return await run.show(values)


@router.post("/preview")
async def preview(run: Running) -> Response:
    return await run.show(await run.values())


@router.post("/run")
async def submit(run: Running, desk: JobDesk) -> Response:
    page, values = run.page, await run.values()
    which = (page.viewer, page.template.id, page.opened.version.number)
    try:
        if seen := values.get("seen"):
            await page.db.write(running.confirm, *which, seen)
        given, changes = answers.read(page.content.parameters, values), form.read_overrides(values)
        cluster = values.get("cluster", "")
        draft = await page.db.read(running.draft, run.sites, *which, given, cluster, changes)
        if values.pop("test", None):
            draft = sheet.as_test_run(run.sites, draft)
        job = await desk.submit(page.viewer, draft, sheet.idempotency_key(values, draft))
    except BatchdeckError as error:
        return await run.show(values, error)
    return redirect(f"/jobs/{job.id}")
