"""Who is asking. Pages go by the sign-in cookie alone, and the API by its token alone."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Depends, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from app.accounts import credentials
from app.accounts.models import ApiToken, Person, SignIn
from app.db import Database
from app.errors import Forbidden, NotSignedIn
from app.web.admission import Admission
from app.web.changes import Changes
from app.web.rendering import redirect
from app.web.services import service_of

COOKIE = "batchdeck"


async def _viewer(request: Request) -> AsyncIterator[Person]:
    db, admission = service_of(request, Database), service_of(request, Admission)
    person = await db.read(credentials.holder, SignIn, request.cookies.get(COOKIE, ""))
    if not person:
        raise NotSignedIn("Sign in first.")
    request.state.viewer = person
    # Taken before the page reads anything, so that its stream misses no change.
    request.state.version = service_of(request, Changes).version(person.id)
    with admission.of(person.id, "pages"):
        yield person


Viewer = Annotated[Person, Depends(_viewer)]


async def require_admin(viewer: Viewer) -> Person:
    if not viewer.is_admin:
        raise Forbidden("Only an administrator can do this.")
    return viewer


Admin = Annotated[Person, Depends(require_admin)]

_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


async def _caller(request: Request, bearer: _Bearer) -> AsyncIterator[Person]:
    db, admission = service_of(request, Database), service_of(request, Admission)
    person = await db.read(credentials.holder, ApiToken, bearer.credentials if bearer else "")
    if not person:
        raise NotSignedIn("Send a valid API token as `Authorization: Bearer TOKEN`.")
    # Counted apart from pages, where a runaway program's token can then still be revoked.
    with admission.of(person.id, "api"):
        yield person


Caller = Annotated[Person, Depends(_caller)]


def address_of(request: Request) -> str:
    return request.client.host if request.client else ""


async def sign_in_and_go(request: Request, db: Database, person: Person, url: str) -> Response:
    browser = request.headers.get("user-agent", "")
    secret = await db.write(credentials.start_sign_in, person, browser, address_of(request))
    response = redirect(url)
    response.set_cookie(
        COOKIE,
        secret,
        max_age=int(credentials.SIGN_IN_LIFETIME.total_seconds()),
        httponly=True,
        samesite="lax",
        # Behind a proxy that ends TLS, only the browser's own header tells.
        secure=request.headers.get("origin", request.url.scheme).startswith("https"),
    )
    return response
