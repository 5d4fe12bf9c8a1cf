"""Protection that every request gets: against forged requests, and against injected content."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src {styles}; img-src 'self' data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
WITH_INLINE_STYLES = {"Content-Security-Policy": _POLICY.format(styles="'self' 'unsafe-inline'")}
_HEADERS = {
    "Content-Security-Policy": _POLICY.format(styles="'self'"),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Protection:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        app = self._app
        # A WebSocket has no method, and any site's page may try to open one.
        only_reads = scope["type"] == "lifespan" or scope.get("method") in ("GET", "HEAD")
        if not only_reads and from_another_site(Headers(scope=scope)):
            app = refusal(scope, "Refused: this request came from another site's page.", 403)
        await app(scope, receive, send_with_headers)


def refusal(scope: Scope, message: str, status: int) -> ASGIApp:
    return PlainTextResponse(message, status) if scope["type"] == "http" else WebSocketClose()


def from_another_site(headers: Headers) -> bool:
    """Browsers set these headers, and pages cannot. A client that sends neither is no browser."""
    if site := headers.get("sec-fetch-site"):
        # Even "same-site" is refused: another port or subdomain may be a colleague's notebook.
        return site not in ("same-origin", "none")
    if origin := headers.get("origin"):
        return origin.partition("://")[2] != headers.get("host")
    return False


def local_path(url: str | None, fallback: str = "/") -> str:
    """`url` if it stays on this site, so that a link cannot use us to redirect elsewhere."""
    if url and url.startswith("/") and url.isprintable() and not url.startswith(("//", "/\\")):
        return url
    return fallback
