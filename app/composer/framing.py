"""What all pages share on which jobs are composed: the composer, editors and the launcher."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fastapi import Request

from app.accounts import job_secrets
from app.accounts.access import Viewer
from app.clusters.alerts import SomeSeats
from app.clusters.connections import Seat
from app.clusters.profiles import Profiles, Sites
from app.composer import editing, form, sheet
from app.composer.form import Values
from app.library import access, sharing
from app.library.access import Opened
from app.library.authoring import Author
from app.library.models import Visibility
from app.spec import gpus
from app.spec.job import JobSpec
from app.web.services import Db


def place_of(sites: Profiles, seats: Sequence[Seat], values: Values) -> dict[str, Any]:
    """What templates need to know of the chosen cluster."""
    seat = sheet.choose_seat(seats, values.get("cluster"))
    target, scheduler = sites.target(seat.cluster, seat.connection), sites.scheduler(seat.cluster)
    return {
        "seats": seats,
        "seat": seat,
        "target": target,
        "vocabulary": scheduler.vocabulary,
        "partition_word": scheduler.partition_word,
        "cards": gpus.cards(target),
        "values": {"nonce": secrets.token_hex(8)} | values,
    }


@dataclass
class FormPage:
    request: Request
    viewer: Viewer
    seats: SomeSeats
    db: Db
    sites: Sites

    async def values(self) -> Values:
        return form.sent(await self.request.form())

    def seat(self, values: Values) -> Seat:
        return sheet.choose_seat(self.seats, values.get("cluster"))

    def place(self, values: Values) -> dict[str, Any]:
        return place_of(self.sites, self.seats, values)

    async def fields(self, values: Values, spec: JobSpec | None) -> dict[str, Any]:
        """The same, with what the composer's own fields offer."""
        place, held = self.place(values), await self.db.read(job_secrets.held_by, self.viewer.id)
        modules = place["target"].inventory.modules
        return place | {
            "spec": spec,
            "chosen_card": gpus.card_named(place["target"], values.get("gpus.model")),
            "secrets": [secret.name for secret in held],
            "modules_found": sheet.matching_modules(modules, values.get("search", ""), spec),
        }


class LibraryEditor:
    """Of a new template, until one is opened."""

    page: FormPage
    opened: Opened | None = None

    async def open(self, template_id: int) -> Opened:
        self.opened = await self.page.db.read(access.own_opened, self.page.viewer, template_id)
        return self.opened

    async def author(self, values: Values) -> Author:
        wishes = {wish: bool(values.get(wish)) for wish in ("keep_paths", "share_anyway")}
        return await self.page.db.read(Author.of, self.page.sites, self.page.viewer, **wishes)

    def is_shared(self, values: Values) -> bool:
        audience = self.opened.template.visibility if self.opened else values.get("audience")
        return audience not in (None, Visibility.PRIVATE)

    async def context(self, values: Values) -> dict[str, Any]:
        return {
            "opened": self.opened,
            "rows": [*editing.filled_rows(values), editing.blank_row(values)],
            "audiences": await self.page.db.read(sharing.audiences, self.page.viewer),
        }
