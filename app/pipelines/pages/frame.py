"""What the editor and a saved pipeline's form share: the preview, and submitting."""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Response

from app.composer import sheet
from app.composer.form import Values, texts
from app.composer.framing import FormPage
from app.errors import BatchdeckError
from app.jobs import records
from app.jobs.drafts import Origin
from app.pipelines import drafting, layout
from app.pipelines.blueprint import Blueprint
from app.pipelines.drafting import Order
from app.pipelines.launching import Launching
from app.spec.findings import Finding
from app.web.rendering import redirect

MOST_FIELDS = 20_000


@dataclass
class OrderPage(FormPage):
    launcher: Launching

    async def values(self) -> Values:
        return texts(await self.request.form(max_fields=MOST_FIELDS))

    async def usual_place(self) -> Values:
        """The cluster and account of the member's last job, if steps can wait there."""
        last, cluster = await self.db.read(records.latest_source, self.viewer, None) or (None, "")
        queued = [seat for seat in self.seats if self.sites.scheduler(seat.cluster).vocabulary]
        chosen = sheet.choose_seat(queued or self.seats, cluster).cluster.name
        account = last.spec.get("account", "") if last and last.spec and chosen == cluster else ""
        return {"cluster": chosen, "account": account}

    def order(
        self, blueprint: Blueprint, values: Values, answers: Values, origin: Origin | None = None
    ) -> Order:
        account = values.get("account", "").strip() or None
        return Order(
            blueprint, self.seat(values).cluster.name, answers, account, values.get("seen"), origin
        )

    async def preview(
        self, values: Values, order: Order | None
    ) -> tuple[dict[str, Any], Sequence[Finding]]:
        drafted = None
        try:
            if order:
                drafted = await self.db.read(drafting.draft, self.sites, self.viewer, order)
            findings: Sequence[Finding] = drafted.findings if drafted else []
        except BatchdeckError as failure:
            findings = sheet.findings_of(failure)
        drawing = drafted and layout.draw(drafted.nodes)
        return self.place(values) | {"drafted": drafted, "drawing": drawing}, findings

    async def submit(self, values: Values, order: Order) -> Response:
        # A double click makes one pipeline; going back and changing something makes another.
        sent = repr((values.get("nonce") or secrets.token_hex(), order))
        key = hashlib.sha256(sent.encode(errors="replace")).hexdigest()
        made, _ = await self.launcher.start(self.viewer, order, key)
        return redirect(f"/pipelines/{made}")


Page = Annotated[OrderPage, Depends()]
