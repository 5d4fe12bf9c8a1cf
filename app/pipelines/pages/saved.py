"""A saved pipeline's own page: a short form of its parameters, beside the graph that they make."""

from typing import Annotated

from fastapi import APIRouter, Depends, Response

from app.composer import sheet
from app.composer.form import Values
from app.errors import BatchdeckError
from app.library import access, framing, prose, running
from app.library.access import Opened
from app.library.parameters import field_of
from app.pipelines.blueprint import Blueprint
from app.pipelines.drafting import Order
from app.pipelines.pages.frame import Page
from app.web.forms import AnyId, Id
from app.web.rendering import render

router = APIRouter(prefix="/templates/{template_id}/pipeline")


async def _open(page: Page, template_id: Id, version: AnyId | None = None) -> Opened:
    return await page.db.read(access.opened, page.viewer, template_id, version)


class SavedPage:
    def __init__(self, page: Page, opened: Annotated[Opened, Depends(_open)]) -> None:
        self.page, self.opened, self.blueprint = page, opened, Blueprint.of(opened.version)

    def order(self, values: Values) -> Order:
        answers = {
            one.name: values.get(field_of(one.name), "") for one in self.blueprint.parameters
        }
        return self.page.order(self.blueprint, values, answers, running.origin_of(self.opened))

    async def show(self, values: Values, error: BatchdeckError | None = None) -> Response:
        page = self.page
        context, findings = await page.preview(values, self.order(values))
        # Hints are for the author.
        serious = (found for found in findings if found.severity != "info")
        return render(
            page.request,
            "pipelines/saved.html",
            error=error,
            tab="run",
            content=self.blueprint,
            description=prose.as_html(self.blueprint.description),
            findings=list(dict.fromkeys([*(sheet.findings_of(error) if error else ()), *serious])),
            **await page.db.read(framing.context, page.viewer, self.opened),
            **context,
        )


Saved = Annotated[SavedPage, Depends()]


@router.get("")
async def show(saved: Saved) -> Response:
    defaults = {field_of(one.name): one.initial for one in saved.blueprint.parameters}
    return await saved.show(defaults | await saved.page.usual_place())


@router.post("/preview")
async def preview(saved: Saved) -> Response:
    return await saved.show(await saved.page.values())


@router.post("/run")
async def run(saved: Saved) -> Response:
    values = await saved.page.values()
    try:
        return await saved.page.submit(values, saved.order(values))
    except BatchdeckError as error:
        return await saved.show(values, error)
