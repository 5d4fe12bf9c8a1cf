"""To the sign-in provider and back: to sign in, to accept an invitation, or to link an account."""

from typing import Annotated

from fastapi import APIRouter, Request, Response
from sqlmodel import Session

from app.accounts import credentials, invitations, people, sso
from app.accounts.access import COOKIE, Viewer, address_of, sign_in_and_go
from app.accounts.gate import Gate
from app.accounts.models import Person, SignIn
from app.accounts.pages.entry import join_page
from app.errors import Conflict, Invalid, NotFound, NotSignedIn
from app.web.forms import Typed
from app.web.rendering import onward, redirect
from app.web.security import local_path
from app.web.services import Db, service

Provider = Annotated[sso.Provider, service(sso.Provider)]


def _require_set_up(request: Request) -> str:
    """Returns the provider's name."""
    if not (name := sso.name_of_provider(request)):
        raise NotFound("This portal has no single sign-on.")
    return name


router = APIRouter(prefix="/sso")


async def _leave(request: Request, provider: sso.Provider, **purpose: str | int) -> Response:
    name = _require_set_up(request)
    request.session.clear()
    request.session["purpose"] = purpose
    return onward(request, await provider.address(request), name)


@router.post("/sign-in")
async def sign_in(request: Request, provider: Provider, next: Typed = "/") -> Response:
    return await _leave(request, provider, next=local_path(next[:1000]))


@router.post("/join/{secret}")
async def join(
    request: Request, db: Db, provider: Provider, secret: str, name: Typed = ""
) -> Response:
    try:
        if not (await db.read(invitations.open_invitation, secret)).person_id:
            name = await db.read(people.free_name, name)
    except (Conflict, Invalid) as error:
        return await join_page(request, db, secret, error=error, name=name)
    return await _leave(request, provider, invitation=secret, name=name[:64])


@router.post("/link")
async def link(
    request: Request,
    viewer: Viewer,
    provider: Provider,
    gate: Annotated[Gate, service(Gate)],
    current: Typed = "",
) -> Response:
    await gate.check(viewer.name, current, address_of(request))
    return await _leave(request, provider, link=viewer.id)


@router.get("/callback")
async def come_back(request: Request, db: Db, provider: Provider) -> Response:
    _require_set_up(request)
    identity = await provider.identity(request)
    purpose = request.session.pop("purpose", {})
    if "link" in purpose:
        viewer = await db.read(credentials.holder, SignIn, request.cookies.get(COOKIE, ""))
        if not viewer or viewer.id != purpose["link"]:
            raise NotSignedIn("Sign in first.")
        await db.write(sso.link, viewer.id, identity)
        return redirect("/account#sso")
    if "invitation" in purpose:
        person = await db.write(_accept, purpose["invitation"], purpose["name"], identity)
    else:
        person = await db.read(sso.person_with, identity)
    return await sign_in_and_go(request, db, person, purpose.get("next", "/"))


def _accept(session: Session, secret: str, name: str, identity: str) -> Person:
    person = invitations.accept(session, secret, name, None)
    sso.link(session, person.id, identity)
    return person
