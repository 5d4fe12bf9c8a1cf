"""Static files, cached for good under addresses that change with their content."""

import zlib
from functools import cache
from typing import Any

from markupsafe import Markup
from starlette.middleware.gzip import GZipMiddleware
from starlette.responses import Response
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from app.paths import STATIC


@cache
def _version() -> str:
    checksum = 0
    for path in sorted(STATIC.rglob("*.*")):
        checksum = zlib.crc32(path.read_bytes(), checksum)
    return f"{checksum:08x}"


def static_url(name: str = "") -> str:
    # The version is in the path, so that modules' relative imports carry it too.
    return f"/static/{_version()}/{name}"


@cache
def icon(name: str) -> Markup:
    source = (STATIC / "vendor" / "lucide" / f"{name}.svg").read_text()
    shapes = source.partition("<svg")[2].partition(">")[2]
    svg = f'<svg class="icon" viewBox="0 0 24 24" aria-hidden="true">{shapes}'
    return Markup(" ".join(svg.split()))


class _Immutable(StaticFiles):
    def file_response(self, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(*args, **kwargs)
        response.headers["Cache-Control"] = "public, max-age=31536000, immutable"
        return response


def static_files() -> ASGIApp:
    return GZipMiddleware(_Immutable(directory=STATIC), compresslevel=6)
