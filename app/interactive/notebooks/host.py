"""All that is served under the notebooks' host name: who gets in, and to which server."""

from urllib.parse import urlencode

from fastapi import Response
from fastapi.requests import HTTPConnection
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.accounts import credentials
from app.clusters.links import Links
from app.db import Database
from app.errors import BatchdeckError, Forbidden, NotSignedIn
from app.interactive.notebooks import addresses
from app.interactive.notebooks.holding import Holdings
from app.interactive.notebooks.passes import TICKET_LIFETIME, Passes
from app.interactive.notebooks.servers import Servers, notebook_at
from app.interactive.sign_ins import SignIns
from app.settings import Settings
from app.web.racing import first_of
from app.web.rendering import redirect
from app.web.security import from_another_site, local_path, refusal
lazy from app.interactive.notebooks import forwarding


class NotebookHost:
    def __init__(
        self,
        settings: Settings,
        db: Database,
        links: Links,
        sign_ins: SignIns,
        passes: Passes,
        servers: Servers,
    ) -> None:
        self._settings = settings
        self._db = db
        self._links = links
        self._sign_ins = sign_ins
        self._passes = passes
        self._servers = servers
        self._holdings = Holdings()
        self._secure = (settings.notebook_url or "").startswith("https")
        # With this prefix, browsers let no neighbouring host set the cookie.
        self._pass_cookie = "__Host-" * self._secure + "batchdeck-notebooks"
        self._secret_cookie = f"{self._pass_cookie}-start"

    def beside(self, portal: ASGIApp) -> ASGIApp:
        async def by_host(scope: Scope, receive: Receive, send: Send) -> None:
            host = Headers(raw=scope.get("headers", [])).get("host", "")
            app = self._serve if addresses.is_for_notebooks(self._settings, host) else portal
            await app(scope, receive, send)

        return by_host

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, has_answered = HTTPConnection(scope), False

        async def answer(message: Message) -> None:
            nonlocal has_answered
            has_answered = True
            await send(message)

        try:
            await self._route(request, receive, answer)
        except BatchdeckError as error:
            if has_answered:
                return  # The server hangs up, so that the browser sees the break.
            response = refusal(scope, error.message, error.status)
            if isinstance(error, NotSignedIn) and _is_visit(request):
                response = self._start(request, f"{request.url.path}?{request.url.query}")
            await response(scope, receive, send)

    async def _route(self, request: HTTPConnection, receive: Receive, send: Send) -> None:
        # Jupyter makes no check of its own on a request that carries the token, as all ours do.
        if from_another_site(request.headers) and not _is_visit(request):
            raise Forbidden("Refused: this request came from another site's page.")
        onward = local_path(request.query_params.get("next"))
        if request.scope["type"] == "http" and request.url.path == addresses.START:
            await self._start(request, onward)(request.scope, receive, send)
        elif request.scope["type"] == "http" and request.url.path == addresses.ARRIVE:
            await self._arrive(request, onward)(request.scope, receive, send)
        else:
            await self._forward(request, receive, send)

    def _start(self, request: HTTPConnection, onward: str) -> Response:
        secret, challenge = credentials.new_secret()
        query = urlencode({"challenge": challenge, "next": onward.removesuffix("?")})
        portal = addresses.portal_origin(self._settings, request)
        response = redirect(f"{portal}{addresses.VOUCH}?{query}")
        # Long enough to sign in on the way.
        self._set_cookie(response, self._secret_cookie, secret, 10 * TICKET_LIFETIME)
        return response

    def _arrive(self, request: HTTPConnection, onward: str) -> Response:
        secret = request.cookies.get(self._secret_cookie, "")
        new_pass = self._passes.trade(request.query_params.get("ticket", ""), secret)
        response = redirect(onward)
        self._set_cookie(response, self._secret_cookie, "", 0)
        self._set_cookie(response, self._pass_cookie, new_pass, None)
        return response

    async def _forward(self, request: HTTPConnection, receive: Receive, send: Send) -> None:
        sign_in = self._passes.sign_in(request.cookies.get(self._pass_cookie, ""))
        visitor = await self._sign_ins.visitor(sign_in)
        _, cluster, scheduler_id, *_ = f"{request.scope['path']}//".split("/")
        view = await self._db.read(notebook_at, visitor.person, cluster, scheduler_id)
        server = await self._servers.find(view)
        line = await self._links.of(view.own.connection()).line()
        async with line.channels.tunnel(server.hostname, server.port) as tunnel:
            with self._holdings.of(visitor.person.id) as hold:
                ends = request.scope, receive, send, tunnel, server.token
                is_http = request.scope["type"] == "http"
                relay = forwarding.http(*ends) if is_http else forwarding.websocket(*ends, hold)
                await first_of(relay, self._sign_ins.watch(visitor))

    def _set_cookie(self, response: Response, name: str, value: str, age: int | None) -> None:
        response.set_cookie(name, value, age, httponly=True, samesite="lax", secure=self._secure)
        response.headers["Cache-Control"] = "no-store"


def _is_visit(request: HTTPConnection) -> bool:
    """Whether a whole tab is going there. Over plain HTTP, only `Accept` tells."""
    if request.scope.get("method") != "GET":
        return False
    if destination := request.headers.get("sec-fetch-dest"):
        return destination == "document"
    return request.headers.get("accept", "").startswith("text/html")
