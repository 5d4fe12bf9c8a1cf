"""Showing errors: as JSON to the API and to scripts, as a page to people."""

from urllib.parse import urlencode

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from app.errors import BatchdeckError, Invalid, NotFound, NotSignedIn, explain
from app.web.rendering import redirect, render
from app.web.security import local_path

_HTTP_MESSAGES = {
    404: "There is nothing at this address.",
    405: "This address cannot be used in that way. Start from the page that leads to it.",
    413: "That is more than the portal takes in one request.",
}


def show_errors(app: FastAPI) -> None:
    app.exception_handler(BatchdeckError)(_show)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        if not _wants_json(request) and error.errors()[0]["loc"][0] == "path":
            return await _show(request, NotFound(_HTTP_MESSAGES[404]))
        problems = {".".join(map(str, p["loc"][1:])): explain(p) for p in error.errors()[:20]}
        message = " ".join(f"{field or 'body'}: {text}" for field, text in problems.items())
        return await _show(request, Invalid(message, field=next(iter(problems)) or None))

    @app.exception_handler(ClientDisconnect)
    async def abandoned(request: Request, error: ClientDisconnect) -> Response:
        return Response(status_code=400)  # Such as a preview that the next keystroke replaced.

    @app.exception_handler(Exception)
    async def unforeseen(request: Request, error: Exception) -> Response:
        failure = BatchdeckError("The portal has a fault. Its administrator finds it in the log.")
        failure.status = 500
        return await _show(request, failure)

    @app.exception_handler(HTTPException)
    async def unroutable(request: Request, error: HTTPException) -> Response:
        failure = BatchdeckError(_HTTP_MESSAGES.get(error.status_code, f"{error.detail}."))
        failure.status = error.status_code
        response = await _show(request, failure)
        response.headers.update(error.headers or {})
        return response


async def _show(request: Request, error: BatchdeckError) -> Response:
    if _wants_json(request):
        headers = {"WWW-Authenticate": "Bearer"} if isinstance(error, NotSignedIn) else None
        return JSONResponse(error.details(), error.status, headers)
    if not isinstance(error, NotSignedIn):
        return render(request, "error.html", error=error, came_from=_came_from(request, error))
    if "hx-request" in request.headers or request.headers.get("accept") == "text/event-stream":
        return Response(status_code=401, headers={"HX-Redirect": "/sign-in"})
    here = f"{request.url.path}?{request.url.query}".rstrip("?")
    come_back = request.method == "GET" and here != "/"
    return redirect(f"/sign-in?{urlencode({'next': here})}" if come_back else "/sign-in")


def _wants_json(request: Request) -> bool:
    is_api = request.url.path.startswith("/api/")
    return is_api or request.headers.get("accept") == "application/json"


def _came_from(request: Request, error: BatchdeckError) -> str:
    """The page whose form or link failed, or else the start."""
    page, origin = request.headers.get("referer", ""), str(request.base_url).rstrip("/")
    # A dead link may have led here through the sign-in form.
    is_dead_link = request.method == "GET" and error.status in (403, 404)
    is_own = page.startswith(origin) and not is_dead_link
    return local_path(page.removeprefix(origin)) if is_own else "/"
