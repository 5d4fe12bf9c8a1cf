"""The composer: showing it, previewing, checking and submitting."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import PlainTextResponse

from app.accounts import job_secrets
from app.clusters import connections
from app.clusters.surveys import Surveying
from app.composer import form, origins, sheet, starting, suggestions
from app.composer.form import Values
from app.composer.framing import FormPage
from app.composer.preflight import Checking, Verdict
from app.errors import BatchdeckError, NotFound
from app.jobs import again, overview, records, reruns, waiting
from app.jobs.desk import JobDesk
from app.jobs.drafts import Draft
from app.library.starters import recipes
from app.spec import findings as found
from app.spec.arrays import parse_tasks
from app.web.forms import LARGEST_ID
from app.web.rendering import redirect, render

router = APIRouter(prefix="/compose")


@dataclass
class ComposerPage(FormPage):
    preflight: Checking

    async def show(
        self,
        values: Values,
        error: BatchdeckError | None = None,
        imported: Sequence[found.Finding] = (),
        is_blank: bool = False,
    ) -> Response:
        context = await self.context(values, error) | {"imported": imported, "is_blank": is_blank}
        return render(self.request, "composer/compose.html", error=error, **context)

    async def after_its_parent(self, draft: Draft, values: Values) -> Draft:
        if not (parents := sheet.parents(values)):
            return draft
        return await self.db.read(waiting.after, self.sites, self.viewer, draft, parents)

    async def context(self, values: Values, error: BatchdeckError | None = None) -> dict[str, Any]:
        seat = self.seat(values)
        draft, unreadable = sheet.preview_of(self.sites, seat, values)
        verdict = self.preflight.known(self.viewer.id, draft) if draft else Verdict([], None)
        findings = [*unreadable, *(draft.findings if draft else ()), *verdict.findings]

        spec = draft.spec if draft else None
        fields = await self.fields(values, spec)
        for name in spec.secrets if spec else ():
            if name not in fields["secrets"]:
                findings.append(found.error(job_secrets.missing_message(name), "secrets"))
        origin = await self.db.read(origins.of, self.viewer, values)
        if draft:
            runs = []
            if earlier := origins.earlier_job(values):
                runs = await self.db.read(suggestions.earlier_runs, self.viewer, earlier)
            elif origin:
                runs = await self.db.read(suggestions.template_runs, origin.id, seat.cluster.id)
            if runs:
                asked = reruns.Request.drafted(self.sites, draft).resources
                findings += suggestions.suggest(runs, asked, "" if spec else form.OVERRIDE)
        parents = await self.db.read(waiting.candidates, self.viewer, seat, sheet.parents(values))
        try:
            draft = draft and await self.after_its_parent(draft, values)
        except BatchdeckError as failure:
            findings += sheet.findings_of(failure)
        refused = sheet.findings_of(error) if error else ()
        return fields | {
            "recipes": recipes(),
            "origin": origin,
            "parents": parents,
            "draft": draft,
            "unreadable": unreadable,
            "task_count": len(parse_tasks(draft.plan.array)) if draft else 0,
            "findings": list(dict.fromkeys([*refused, *findings])),
            "estimate": verdict.estimate,
        }


Page = Annotated[ComposerPage, Depends()]


@router.get("")
async def compose(
    page: Page,
    surveys: Surveying,
    cluster: str = "",
    recipe: str = "",
    earlier: Annotated[int | None, Query(alias="again", ge=1, le=LARGEST_ID)] = None,
    repair: bool = False,
    tasks: again.Tasks = "all",
    task: int | None = None,
) -> Response:
    if earlier:
        own = await page.db.read(records.own_job, page.viewer, earlier)
        if own.job.session_kind:
            return redirect(f"/interactive/new?again={earlier}")
        surveys.refresh(own.seat)
        rerun = await page.db.read(
            again.prepare, page.sites, own, repair=repair, tasks=tasks, task=task
        )
        values = {"cluster": own.seat.cluster.name, "again": str(earlier)}
        values |= starting.from_request(rerun.request)
        return await page.show(values, imported=starting.beside_fields(rerun))

    named = next((seat.cluster.id for seat in page.seats if seat.cluster.name == cluster), None)
    # The settings of a template, session or pipeline have no place in the member's next job.
    latest = await page.db.read(records.latest_source, page.viewer, named, from_composer=True)
    last, last_cluster = latest or (None, "")
    seat = sheet.seat_to_start_on(page.seats, cluster or last_cluster)
    surveys.refresh(seat)
    values = {"modules": " ".join(page.sites.named(seat.cluster.profile).default_modules)}
    if chosen := recipes().get(recipe):
        values |= form.fill(chosen.spec)
    elif last and last_cluster == seat.cluster.name:
        values = starting.surroundings(last)
    return await page.show(
        values | {"cluster": seat.cluster.name}, is_blank=not (chosen or cluster)
    )


@router.post("/preview")
async def preview(page: Page) -> Response:
    return await page.show(await page.values())


@router.post("/check")
async def check(page: Page, surveys: Surveying) -> Response:
    """Run the slow checks. The next preview shows what they found."""
    values = await page.values()
    seat = page.seat(values)
    if not page.sites.target(seat.cluster, seat.connection).inventory.surveyed_at:
        surveys.refresh(seat)
    with contextlib.suppress(BatchdeckError):  # The preview has said what is wrong.
        if not seat.switched_off:
            await page.preflight.run(page.viewer.id, sheet.draft_of(page.sites, seat, values))
    return Response(status_code=204, headers={"HX-Trigger": "checked"})


@router.post("/download")
async def download(page: Page) -> Response:
    values = await page.values()
    try:
        draft = sheet.draft_of(page.sites, page.seat(values), values)
    except BatchdeckError as error:
        return await page.show(values, error)
    return PlainTextResponse(
        draft.script, headers={"Content-Disposition": 'attachment; filename="job.sh"'}
    )


@router.post("")
async def submit(page: Page, desk: JobDesk) -> Response:
    values = await page.values()
    try:
        seat = await page.db.read(connections.working_seat, page.viewer, values.get("cluster", ""))
        origin = await page.db.read(origins.of, page.viewer, values)
        draft = replace(sheet.draft_of(page.sites, seat, values), origin=origin)
        if values.pop("test", None):
            draft = sheet.as_test_run(page.sites, draft)
        draft = await page.after_its_parent(draft, values)
        job = await desk.submit(page.viewer, draft, sheet.idempotency_key(values, draft))
    except BatchdeckError as error:
        return await page.show(values, error)
    if (earlier := origins.earlier_job(values)) and not draft.full_job:
        with contextlib.suppress(NotFound):  # It has had the attention that it needed.
            await page.db.write(overview.dismiss, page.viewer, [earlier])
    return redirect(f"/jobs/{job.id}")
