"""Where a person's notifications go, and for which events."""

from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Form, Request, Response
from sqlmodel import Session

from app.accounts.access import Viewer
from app.errors import BatchdeckError, TooManyAttempts
from app.notifications import choices, deliveries, destinations, outbox
from app.notifications.models import Channel
from app.notifications.outbox import SETTINGS_PATH
from app.notifications.sending import Sender
from app.vault import Vault
from app.web.forms import Id, Typed
from app.web.rendering import redirect, render
from app.web.services import Db, service

router = APIRouter(prefix=SETTINGS_PATH)


@dataclass
class _Page:
    request: Request
    viewer: Viewer
    db: Db
    sender: Annotated[Sender, service(Sender)]

    async def render(self, error: BatchdeckError | None = None, typed_mail: str = "") -> Response:
        return render(
            self.request,
            "notifications/settings.html",
            error=error,
            typed_mail=typed_mail,
            # In this order, so that a delivery in between never looks as if none was tried.
            waiting=await self.db.read(deliveries.turns),
            destinations=await self.db.read(destinations.held_by, self.viewer.id),
            wanted=await self.db.read(choices.wanted_by, self.viewer.id),
            choosable=choices.events_for(self.viewer),
            channels=self.sender.channels,
            chats=self.sender.policy.offered,
        )


Page = Annotated[_Page, Depends(_Page)]


@router.get("")
async def show(page: Page) -> Response:
    return await page.render()


@router.post("/choices")
async def save_choices(
    page: Page, db: Db, wanted: Annotated[list[str], Form(default_factory=list)]
) -> Response:
    # Only what the form showed: mail stays on by default for when the lab gets a relay.
    answers = {
        (event, channel): f"{event}:{channel}" in wanted
        for event in choices.events_for(page.viewer)
        for channel in page.sender.channels
    }
    await db.write(choices.save, page.viewer.id, answers)
    return redirect(f"{SETTINGS_PATH}?saved=1#choices")


@router.post("/destinations")
async def add_destination(
    page: Page,
    db: Db,
    vault: Annotated[Vault, service(Vault)],
    kind: Annotated[Literal["mail", "chat"], Form()],
    mail: Typed = "",
    chat: Typed = "",
) -> Response:
    channel = Channel(kind)
    address = (mail if channel is Channel.MAIL else chat).strip()

    def add_and_test(session: Session, label: str) -> None:
        added = destinations.add(session, vault, page.viewer.id, channel, address, label)
        outbox.post_test(session, page.viewer, only=added)

    try:
        await db.write(add_and_test, await page.sender.check(channel, address))
    except BatchdeckError as error:
        error.field = channel
        return await page.render(error, typed_mail=mail)
    return redirect(SETTINGS_PATH)


@router.post("/destinations/{destination_id}/remove")
async def remove_destination(viewer: Viewer, db: Db, destination_id: Id) -> Response:
    await db.write(destinations.remove, viewer.id, destination_id)
    return redirect(SETTINGS_PATH)


@router.post("/test")
async def send_test(page: Page, db: Db) -> Response:
    try:
        await db.write(outbox.post_test, page.viewer)
    except TooManyAttempts as error:
        return await page.render(error)
    return Response(status_code=204)  # The page stays, to show the toast and how it went.
