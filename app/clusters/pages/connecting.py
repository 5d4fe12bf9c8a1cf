"""A member's view of the clusters, and their way of connecting to one."""

from collections.abc import Awaitable
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, Request, Response

from app.accounts.access import Viewer
from app.clusters import connections
from app.clusters.alerts import Seats
from app.clusters.links import MemberLinks
from app.clusters.profiles import Sites
from app.clusters.surveys import Surveying
from app.errors import BatchdeckError, Invalid
from app.remote.ssh import Prompt, fingerprint
from app.spec import gpus
from app.web.forms import Typed
from app.web.rendering import redirect, render
from app.web.services import Db

# A login that takes longer goes on behind a page that updates itself.
PATIENCE = 3.0

router = APIRouter(prefix="/clusters")


@dataclass
class ClusterPage:
    request: Request
    viewer: Viewer
    db: Db
    links: MemberLinks
    sites: Sites
    surveys: Surveying
    name: str

    async def seat(self) -> connections.Seat:
        return await self.db.read(connections.seat_at, self.viewer, self.name)

    async def show(self, **context: Any) -> Response:
        seat = await self.seat()
        target = self.sites.target(seat.cluster, seat.connection)
        if "hx-request" not in self.request.headers:  # An open tab alone costs the cluster nothing.
            self.surveys.refresh(seat)
        return render(
            self.request,
            "clusters/cluster.html",
            seat=seat,
            shown_cluster=seat.cluster.name,
            partition_word=self.sites.scheduler(seat.cluster).partition_word,
            state=self.links.state(seat),
            prompt=self._prompt(seat),
            profile=target.profile,
            target=target,
            cards=gpus.cards(target),
            fingerprint=fingerprint,
            **context,
        )

    async def answer(self, answers: list[str]) -> None:
        seat = await self.seat()
        asked = self._prompt(seat)
        await self.links.answer(seat, answers, PATIENCE)
        if asked and (now_asked := self._prompt(seat)) and now_asked.questions == asked.questions:
            raise Invalid(f"{seat.cluster.name} asks again. It may not have accepted that answer.")

    async def attempt(self, action: Awaitable[object], **if_failed: Any) -> Response:
        try:
            await action
        except BatchdeckError as error:
            return await self.show(error=error, **if_failed)
        return redirect(f"/clusters/{(await self.seat()).cluster.name}")

    def _prompt(self, seat: connections.Seat) -> Prompt | None:
        return self.links.of(seat.connection).prompt if seat.connection else None


Page = Annotated[ClusterPage, Depends()]


@router.get("")
async def show_all(
    request: Request, viewer: Viewer, seats: Seats, db: Db, links: MemberLinks, sites: Sites
) -> Response:
    return render(
        request,
        "clusters/list.html",
        seats=seats,
        state_of=links.state,
        profiles=sites.all,
        this_machine_is_on=await db.read(connections.this_machine_is_on, viewer),
    )


@router.get("/{name}")
async def show(page: Page) -> Response:
    return await page.show()


@router.post("/{name}/connect")
async def connect(page: Page, username: Typed = "", password: Typed = "") -> Response:
    login = page.links.connect(page.viewer, page.name, username, password or None, PATIENCE)
    return await page.attempt(login, username=username)


@router.post("/{name}/key")
async def make_key(page: Page, username: Typed = "") -> Response:
    making = page.links.make_key(page.viewer, page.name, username)
    return await page.attempt(making, username=username)


@router.post("/{name}/answer")
async def answer(page: Page) -> Response:
    answers = [str(value) for value in (await page.request.form()).getlist("answer")]
    return await page.attempt(page.answer(answers))


@router.post("/{name}/accept-change")
async def accept_change(page: Page, revision: Annotated[int, Form()]) -> Response:
    accepting = page.db.write(connections.accept_move, page.viewer, page.name, revision)
    response = await page.attempt(accepting)
    if connection := (await page.seat()).connection:
        page.links.of(connection).wake()
    return response


@router.post("/{name}/disconnect")
async def disconnect(page: Page, leave_key: Annotated[bool, Form()] = False) -> Response:
    leaving = page.links.disconnect(await page.seat(), leave_key=leave_key)
    return await page.attempt(leaving, key_stuck=True)
