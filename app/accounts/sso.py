"""Signing in through OpenID Connect. The provider says who someone is, and invites nobody."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from fastapi import Request
from sqlmodel import Session, select

# Authlib is an extra, and slow to import.
lazy import httpx2
lazy from authlib.common.errors import AuthlibBaseError
lazy from authlib.integrations.base_client import MismatchingStateError
lazy from authlib.integrations.starlette_client import OAuth
lazy from joserfc.errors import JoseError

from app.accounts import audit
from app.accounts.models import Act, Person
from app.errors import Conflict, Forbidden, Unavailable
from app.settings import Settings

CALLBACK = "/sso/callback"


class Provider:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    async def address(self, request: Request) -> str:
        """Where to send the browser. What ties the answer to it goes into the request's session."""
        back = self._settings.base_url + CALLBACK
        with _explained():
            asked = await self._client.create_authorization_url(back)
            await self._client.save_authorize_data(request, redirect_uri=back, **asked)
        return str(asked["url"])

    async def identity(self, request: Request) -> str:
        with _explained():
            claims = (await self._client.authorize_access_token(request))["userinfo"]
        # Names and mail addresses can pass to someone else, and the subject cannot.
        return f"{claims['iss']} {claims['sub']}"

    @cached_property
    def _client(self) -> Any:
        issuer, secret = self._settings.oidc_issuer or "", self._settings.oidc_client_secret
        return OAuth().register(
            "lab",
            client_id=self._settings.oidc_client_id,
            client_secret=secret and secret.get_secret_value(),
            server_metadata_url=f"{issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={"scope": "openid", "code_challenge_method": "S256", "timeout": 15},
        )


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except MismatchingStateError:
        raise Forbidden(
            "That sign-in has expired, or began in another browser. Try again."
        ) from None
    except (AuthlibBaseError, JoseError, KeyError) as error:
        raise Forbidden(f"The sign-in was not confirmed ({error}). Try again.") from None
    except httpx2.HTTPError, ValueError:
        raise Unavailable("The sign-in provider is not answering. Try again later.") from None


def name_of_provider(request: Request) -> str | None:
    settings: Settings = request.app.state.services[Settings]
    return settings.oidc_name if settings.oidc_issuer else None


def person_with(session: Session, identity: str) -> Person:
    person = session.exec(select(Person).filter_by(sso_identity=identity, active=True)).first()
    if not person:
        raise Forbidden(
            "That account is not known here. Use your invitation link, or sign in with your "
            "password and link it on your account page."
        )
    return person


def link(session: Session, person_id: int, identity: str) -> None:
    holder = session.exec(select(Person).filter_by(sso_identity=identity)).first()
    if holder and holder.id != person_id:
        raise Conflict("That account already signs in someone else here.")
    session.get_one(Person, person_id).sso_identity = identity
    audit.record(session, person_id, Act.SIGN_IN, "Linked single sign-on.")
