"""Joining, signing in and signing out."""

from typing import Annotated, Any

from fastapi import APIRouter, Request, Response

from app.accounts import credentials, invitations, people
from app.accounts.access import COOKIE, Viewer, address_of, sign_in_and_go
from app.accounts.gate import Gate
from app.accounts.passwords import hash_password
from app.db import Database
from app.errors import BatchdeckError
from app.web.changes import Updates
from app.web.events import EventStream, event
from app.web.forms import Typed
from app.web.rendering import redirect, render
from app.web.security import local_path
from app.web.services import Db, service

router = APIRouter()


@router.get("/sign-in")
async def sign_in_form(request: Request, db: Db, next: str = "/") -> Response:
    first_run = not await db.read(people.administrators)
    return render(request, "accounts/sign_in.html", name="", next=next, first_run=first_run)


@router.post("/sign-in")
async def sign_in(
    request: Request,
    db: Db,
    gate: Annotated[Gate, service(Gate)],
    name: Typed = "",
    password: Typed = "",
    next: Typed = "/",
) -> Response:
    try:
        person = await gate.check(name, password, address_of(request))
    except BatchdeckError as error:
        page = "accounts/sign_in.html"
        return render(request, page, error=error, name=name, next=next, first_run=False)
    return await sign_in_and_go(request, db, person, local_path(next))


@router.post("/sign-out")
async def sign_out(request: Request, viewer: Viewer, db: Db, changes: Updates) -> Response:
    await db.write(credentials.end_sign_in, request.cookies[COOKIE])
    changes.end_streams(viewer.id)
    response = redirect("/sign-in")
    response.delete_cookie(COOKIE)
    return response


async def join_page(request: Request, db: Database, secret: str, **context: Any) -> Response:
    invitation = await db.read(invitations.open_invitation, secret)
    group = next((g for g in await db.read(people.all_groups) if g.id == invitation.group_id), None)
    return render(request, "accounts/join.html", invitation=invitation, group=group, **context)


@router.get("/join/{secret}")
async def join_form(request: Request, db: Db, secret: str) -> Response:
    return await join_page(request, db, secret, name="")


@router.post("/join/{secret}")
async def join(
    request: Request, db: Db, changes: Updates, secret: str, name: Typed = "", password: Typed = ""
) -> Response:
    await db.read(invitations.open_invitation, secret)  # Strangers get no hashing done.
    try:
        person = await db.write(invitations.accept, secret, name, await hash_password(password))
    except BatchdeckError as error:
        return await join_page(request, db, secret, error=error, name=name)
    changes.end_streams(person.id)  # A reset by command may have left some open.
    return await sign_in_and_go(request, db, person, "/")


@router.get("/events")
async def events(viewer: Viewer, changes: Updates, seen: int = 0) -> Response:
    """Tells a page without logs when to fetch itself again."""
    versions = changes.follow(viewer.id, seen)
    return EventStream(event("changed", version) async for version in versions)
