"""Starting, resuming and cancelling pipelines. Pages and the API both come here."""

import asyncio
from collections.abc import Hashable
from typing import Annotated, Any
from weakref import WeakValueDictionary

from sqlmodel import Session, select

from app.accounts.models import Person
from app.clusters.profiles import Profiles
from app.db import Database
from app.errors import Conflict
from app.jobs import overview
from app.pipelines import drafting, progress, resuming
from app.pipelines.drafting import Drafted, NotSeen, Order
from app.pipelines.handover import Handover
from app.pipelines.models import Pipeline
from app.pipelines.steward import Steward
from app.spec.findings import Blocked, Finding, errors_in
from app.web.services import service


class Launcher:
    def __init__(
        self, db: Database, profiles: Profiles, handover: Handover, steward: Steward
    ) -> None:
        self._db = db
        self._profiles = profiles
        self._handover = handover
        self._steward = steward
        self._turns: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    async def start(
        self, person: Person, order: Order, key: str | None
    ) -> tuple[int, list[Finding]]:
        """The pipeline's id, and what checking it turned up. A refusal leaves no pipeline."""
        drafted = await self._checked(person, order)
        pipeline = Pipeline(owner_id=person.id, idempotency_key=key, **_columns(drafted))
        async with self._turn((person.id, key) if key else object()):
            earlier = await self._db.read(_twin, pipeline) if key else None
            made = earlier or await self._handover.run(person, pipeline, drafted.drafts)
        return made, drafted.findings

    async def resume(
        self,
        person: Person,
        pipeline_id: int,
        changed: Order | None = None,
        *,
        repair: bool = False,
    ) -> None:
        """`changed` is the same graph, with other commands, resources or values."""
        async with self._turn(pipeline_id):
            current = await self._db.read(progress.own, person, pipeline_id)
            edited = await self._checked(person, changed) if changed else None
            drafts = await self._db.read(
                resuming.drafts, self._profiles, person, current, edited, repair=repair
            )
            # The old jobs of these nodes must not run beside the new ones.
            await self._steward.cancel(person, current.to_redo)
            before = current.pipeline
            pipeline = Pipeline(**before.model_dump() | (_columns(edited) if edited else {}))
            await self._handover.run(person, pipeline, drafts, before)
            # They have had the attention that they needed.
            await self._db.write(overview.dismiss, person, [s.job.id for s in current.to_redo])

    async def cancel(self, person: Person, pipeline_id: int) -> None:
        async with self._turn(pipeline_id):
            await self._steward.stop(person, pipeline_id)

    async def _checked(self, person: Person, order: Order) -> Drafted:
        drafted = await self._db.read(drafting.draft, self._profiles, person, order)
        if errors_in(drafted.findings):
            raise Blocked(drafted.findings)
        if drafted.unread:
            # The fingerprint comes only with the scripts, so it shows that these were sent.
            if order.seen != drafted.fingerprint:
                raise NotSeen(drafted)
            await self._db.write(drafting.confirm, person, drafted)
        return drafted

    def _turn(self, subject: Hashable) -> asyncio.Lock:
        """So that a double click does its work once, and a cancel does not cut into a resume."""
        return self._turns.setdefault(subject, asyncio.Lock())


def _columns(drafted: Drafted) -> dict[str, Any]:
    order = drafted.order
    return {
        "cluster_id": drafted.seat.cluster.id,
        "name": order.blueprint.name,
        "blueprint": order.blueprint.stored(),
        "variables": drafted.variables,
        "account": order.account,
        "nodes": [node.model_dump(mode="json") for node in drafted.nodes],
        "template_id": order.origin.id if order.origin else None,
        "template_version": order.origin.version if order.origin else None,
    }


def _twin(session: Session, new: Pipeline) -> int | None:
    query = select(Pipeline).filter_by(owner_id=new.owner_id, idempotency_key=new.idempotency_key)
    if not (earlier := session.exec(query).first()):
        return None
    asked = {"cluster_id", "blueprint", "variables", "account"}
    if earlier.model_dump(include=asked) != new.model_dump(include=asked):
        raise Conflict(f"That Idempotency-Key belongs to pipeline {earlier.id}, which differs.")
    return earlier.id


Launching = Annotated[Launcher, service(Launcher)]
