"""The editor, from which a pipeline is submitted or saved."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Response
from sqlmodel import Session

from app.accounts.models import Person
from app.composer import editing, sheet
from app.composer.form import Values
from app.composer.framing import LibraryEditor
from app.errors import BatchdeckError, Invalid
from app.library import catalogue, sharing
from app.library.models import JOB
from app.pipelines import form, progress, saving
from app.pipelines.blueprint import Blueprint
from app.pipelines.pages.frame import Page
from app.spec.findings import Blocked, Finding
from app.web.forms import AnyId, Id
from app.web.rendering import redirect, render

NEW = "/pipelines/new"
SAVED = "/templates/{template_id}/pipeline/edit"

router = APIRouter()


@dataclass
class Editor(LibraryEditor):
    page: Page

    async def show(self, values: Values, refused: Sequence[Finding] = ()) -> Response:
        """`refused` names the page's own fields."""
        page, values = self.page, form.with_new_step(values)
        try:
            blueprint, unreadable = form.read(values, lenient=True), []
        except Blocked as blocked:
            blueprint, unreadable = None, list(blocked.findings)
        order = page.order(blueprint, values, {}) if blueprint else None
        context, found = await page.preview(values, order)
        findings = [*refused, *unreadable, *(form.beside_its_field(one, values) for one in found)]
        return render(
            page.request,
            "pipelines/editor.html",
            error=Invalid(refused[0].message) if refused else None,
            here=SAVED.format(template_id=self.opened.template.id) if self.opened else NEW,
            form=form,
            templates=await page.db.read(_templates, page.viewer),
            concerns=await self._concerns(values, blueprint),
            findings=list(dict.fromkeys(findings)),
            **context,
            **await self.context(values),
        )

    async def act(self) -> Response:
        """Submit, save or resume the pipeline, by which button was pressed."""
        values = await self.page.values()
        try:
            blueprint = form.read(values)
        except Blocked as blocked:
            return await self.show(values, blocked.findings)
        try:
            if values.get("save"):
                return await self._save(values, blueprint)
            page, order = self.page, self.page.order(blueprint, values, {})
            if values.get("resume") and (earlier := editing.number(values.get("resumable"))):
                await page.launcher.resume(page.viewer, earlier, order)
                return redirect(f"/pipelines/{earlier}")
            return await page.submit(values, order)
        except BatchdeckError as error:
            found = sheet.findings_of(error)
            return await self.show(values, [form.beside_its_field(one, values) for one in found])

    async def _save(self, values: Values, blueprint: Blueprint) -> Response:
        db, author, note = self.page.db, await self.author(values), values.get("note", "")
        if not values.get("template.name", "").strip():
            raise Invalid("Give the pipeline a name to save it under.", field="name")
        if self.opened:
            based_on = editing.number(values.get("replaces") or values.get("based_on"))
            saved = await db.write(
                saving.save, author, self.opened.template.id, blueprint, based_on, note
            )
        else:
            audience = sharing.Audience.parse(values.get("audience", "private"))
            saved = await db.write(saving.create, author, blueprint, audience, note)
        return redirect(f"/templates/{saved.template.id}")

    async def _concerns(self, values: Values, blueprint: Blueprint | None) -> list[Finding]:
        """What sharing it would give away."""
        if not blueprint or not self.is_shared(values):
            return []
        author = await self.author(values)
        try:
            return author.concerns(author.portable(blueprint))
        except Blocked:  # The preview says what is wrong.
            return []


Editing = Annotated[Editor, Depends()]


def _templates(session: Session, person: Person) -> dict[str, str]:
    """Those that a step can run, by `ID/VERSION`. A starter's command is only an example."""
    entries, _ = catalogue.find(session, person, kind=JOB)
    found = (entry.template for entry in entries if entry.author)
    return {f"{one.id}/{one.latest}": f"{one.name}, version {one.latest}" for one in found}


@router.get(NEW)
async def new(
    editor: Editing, again: AnyId | None = None, resume: bool = False, example: bool = False
) -> Response:
    page = editor.page
    if not again:
        return await editor.show(
            (form.example() if example else form.blank()) | await page.usual_place()
        )
    earlier = await page.db.read(progress.own, page.viewer, again)
    pipeline = earlier.pipeline
    blueprint = Blueprint.model_validate(pipeline.blueprint)
    values = form.fill(blueprint) | {"cluster": earlier.cluster, "account": pipeline.account or ""}
    values["resumable"] = str(pipeline.id) if resume and earlier.can_resume else ""
    for row, parameter in enumerate(blueprint.parameters):
        values[f"parameters.{row}.default"] = pipeline.variables[parameter.name]
    return await editor.show(values)


@router.post(f"{NEW}/preview")
async def preview_new(editor: Editing) -> Response:
    return await editor.show(await editor.page.values())


@router.post(NEW)
async def act_on_new(editor: Editing) -> Response:
    return await editor.act()


@router.get(SAVED)
async def edit(editor: Editing, template_id: Id) -> Response:
    version = (await editor.open(template_id)).version
    blueprint = Blueprint.of(version)
    values = form.fill(blueprint) | {"based_on": str(version.number)}
    if (await editor.author({})).portable(blueprint) != blueprint:
        values["keep_paths"] = "on"  # As the author chose when they saved it.
    return await editor.show(values | await editor.page.usual_place())


@router.post(f"{SAVED}/preview")
async def preview_saved(editor: Editing, template_id: Id) -> Response:
    await editor.open(template_id)
    return await editor.show(await editor.page.values())


@router.post(SAVED)
async def act_on_saved(editor: Editing, template_id: Id) -> Response:
    await editor.open(template_id)
    return await editor.act()
