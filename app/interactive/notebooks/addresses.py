"""The notebooks' host name. Under the portal's own, a notebook could act as its reader."""

from urllib.parse import urlencode, urlsplit

from fastapi.requests import HTTPConnection

from app.settings import Settings

# Browsers resolve every name under .localhost to loopback, so this needs no set-up.
LOCAL_NAME = "notebooks.localhost"
_LOOPBACK = ("localhost", "127.0.0.1", "::1")

# No cluster's name begins with a dash.
START = "/-/start"
ARRIVE = "/-/arrive"
VOUCH = "/interactive/notebooks/vouch"


def is_for_notebooks(settings: Settings, host: str) -> bool:
    name = urlsplit(settings.notebook_url).hostname if settings.notebook_url else LOCAL_NAME
    return host.lower().partition(":")[0] == name


def notebook_origin(settings: Settings, request: HTTPConnection) -> str | None:
    """Where the browser behind a request to the portal reaches notebooks, if anywhere."""
    if settings.notebook_url:
        return settings.notebook_url
    url = request.url
    names = {url.hostname, urlsplit(settings.url or "//localhost").hostname}
    is_local = url.scheme == "http" and names.issubset(_LOOPBACK)
    return f"http://{LOCAL_NAME}:{url.port or 80}" if is_local else None


def start_url(settings: Settings, request: HTTPConnection, path: str) -> str | None:
    origin = notebook_origin(settings, request)
    return origin and f"{origin}{START}?{urlencode({'next': path, 'from': request.url.hostname})}"


def portal_origin(settings: Settings, request: HTTPConnection) -> str:
    """Where the browser behind a request for a notebook is signed in."""
    if settings.notebook_url:
        return settings.base_url
    # Each name for loopback has its own cookies, and through `ssh -L` the port may be any.
    names = (request.query_params.get("from"), urlsplit(settings.base_url).hostname, "localhost")
    name = next(name for name in names if name in _LOOPBACK)
    return f"http://{'[::1]' if name == '::1' else name}:{request.url.port or 80}"
