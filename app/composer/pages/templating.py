"""The composer as a template's editor, and a template opened in the composer."""

import asyncio
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Response

from app.composer import answers, editing, sheet, starting
from app.composer.form import Values
from app.composer.framing import LibraryEditor
from app.composer.pages.composing import Page
from app.errors import BatchdeckError
from app.jobs import records, reruns
from app.library import access, authoring, files, sharing
from app.library.content import Content
from app.web import diffs
from app.web.forms import AnyId, Id
from app.web.rendering import redirect, render

router = APIRouter(prefix="/templates")


@dataclass
class Editor(LibraryEditor):
    page: Page

    async def show(self, values: Values, error: BatchdeckError | None = None) -> Response:
        page = self.page
        context = await page.context(values)
        author, is_shared = await self.author(values), self.is_shared(values)
        outlook = await asyncio.to_thread(editing.outlook, author, values, is_shared=is_shared)
        # A refusal for a token is shown with the other concerns, beside its checkbox.
        refusals = sheet.findings_of(error) if error else ()
        refused = [finding for finding in refusals if finding not in outlook.concerns]
        findings = [*refused, *context["findings"], *outlook.findings]
        context["findings"] = list(dict.fromkeys(findings))
        return render(
            page.request,
            "library/editor.html",
            error=error,
            overtaken=await self._overtaken(values),
            candidates=editing.candidates(values),
            concerns=outlook.concerns,
            rewritten=outlook.rewritten,
            **context,
            **await self.context(values),
        )

    async def save(self) -> Response:
        values, db = await self.page.values(), self.page.db
        author, note = await self.author(values), values.get("note", "")
        try:
            content = editing.read(values)
            if self.opened:
                based_on = editing.number(values.get("replaces") or values.get("based_on"))
                template_id = self.opened.template.id
                saved = await db.write(authoring.save, author, template_id, content, based_on, note)
            else:
                audience = sharing.Audience.parse(values.get("audience", "private"))
                saved = await db.write(authoring.create, author, content, audience, note)
        except BatchdeckError as error:
            return await self.show(values, error)
        return redirect(f"/templates/{saved.template.id}")

    async def _overtaken(self, values: Values) -> list[diffs.Line] | None:
        """What was saved since the editor was opened, if anything was."""
        based_on, page = editing.number(values.get("based_on")), self.page
        if not self.opened or based_on == self.opened.template.latest:
            return None
        base = await page.db.read(access.find_version, page.viewer, self.opened.template, based_on)
        return files.difference(base, Content.of(self.opened.version))


Editing = Annotated[Editor, Depends()]


@router.get("/new")
async def new(editor: Editing, job: AnyId | None = None) -> Response:
    if not job:
        return await editor.show({})
    page = editor.page
    own = await page.db.read(records.own_job, page.viewer, job)
    source = await page.db.read(records.source_of, own.job)
    request = reruns.Request.of(page.sites, own.seat, source)
    about = {"cluster": own.seat.cluster.name, "template.name": own.job.name[:100]}
    return await editor.show(starting.from_request(request) | about)


@router.post("/new/preview")
async def preview_new(editor: Editing) -> Response:
    """Also where the composer's own form arrives, to become a template."""
    values = await editor.page.values()
    return await editor.show({"template.name": values.get("name", "")} | values)


@router.post("/new")
async def create(editor: Editing) -> Response:
    return await editor.save()


@router.get("/{template_id}/edit")
async def edit(editor: Editing, template_id: Id) -> Response:
    version = (await editor.open(template_id)).version
    content, values = Content.of(version), {"based_on": str(version.number)}
    if (await editor.author({})).portable(content) != content:
        values["keep_paths"] = "on"  # As the author chose when they saved it.
    return await editor.show(editing.fill(content) | values)


@router.post("/{template_id}/edit/preview")
async def preview_edit(editor: Editing, template_id: Id) -> Response:
    await editor.open(template_id)
    return await editor.show(await editor.page.values())


@router.post("/{template_id}/edit")
async def save(editor: Editing, template_id: Id) -> Response:
    await editor.open(template_id)
    return await editor.save()


@router.post("/{template_id}/compose")
async def compose(page: Page, template_id: Id, version: AnyId | None = None) -> Response:
    """The composer shows the whole script, so it too lets nothing run unseen."""
    opened = await page.db.read(access.opened, page.viewer, template_id, version)
    typed = answers.sent(await page.request.form())
    seat = page.seat(typed)
    draft, findings = answers.preview_of(page.sites, seat, opened, typed)
    if draft:
        values = starting.from_request(reruns.Request.drafted(page.sites, draft))
    else:
        values = editing.fill(Content.of(opened.version))
    values["cluster"] = seat.cluster.name
    if not opened.template.recipe:  # What people make of a starter has nothing in common.
        values["template"] = f"{template_id}/{opened.version.number}"
    left_out = [found for found in findings if (found.field or "").startswith("values.")]
    return await page.show(values, imported=left_out)
