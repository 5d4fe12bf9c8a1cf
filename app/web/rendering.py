"""Turning templates into responses."""

import math
from datetime import UTC, datetime
from functools import lru_cache
from urllib.parse import urlencode, urlsplit

import humanize
from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup, escape

from app.errors import BatchdeckError
from app.paths import TEMPLATES
from app.web.assets import icon, static_url
lazy from app.web import highlighting  # To keep the portal small at rest.

LONGEST_HIGHLIGHTED = 10_000  # Colours take about a millisecond for each thousand characters.


def moment(value: datetime) -> Markup:
    """A relative time. The browser keeps it fresh, and shows the exact one on hover."""
    words = humanize.naturaltime(datetime.now(UTC) - value)
    # Neither part can hold markup, and escaping them would take a tenth of a job list's time.
    return Markup(f'<time datetime="{value.isoformat()}">{words}</time>')


def span(seconds: float) -> str:
    """A duration to its two largest units."""
    minutes, second = divmod(max(int(seconds), 0), 60)
    hours, minute = divmod(minutes, 60)
    day, hour = divmod(hours, 24)
    parts = [(day, "d"), (hour, "h"), (minute, "m"), (second, "s")]
    while len(parts) > 1 and not parts[0][0]:
        del parts[0]
    return " ".join(f"{count}{unit}" for count, unit in parts[:2] if count) or "0s"


def round_up(value: float) -> float:
    """The top of a chart's axis: the next round number, whose half is round too."""
    unit = 10.0 ** math.floor(math.log10(value or 1))
    return next(top * unit for top in (1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10) if top * unit >= value)


@pass_context
def query(context: Context, **changes: object) -> str:
    """This page's query, with some values changed. Empty ones are left out."""
    values = {**context["request"].query_params, **changes}
    return "?" + urlencode(
        {name: value for name, value in values.items() if value not in (None, "")}
    )


@lru_cache(maxsize=64)
def script_lines(script: str) -> list[Markup]:
    if len(script) > LONGEST_HIGHLIGHTED:
        return [escape(script.removesuffix("\n"))]
    return highlighting.lines(script)


environment = Environment(
    loader=FileSystemLoader(TEMPLATES),
    autoescape=True,
    auto_reload=False,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
environment.globals.update(
    icon=icon, query=query, zip=zip, static_url=static_url, round_up=round_up
)
environment.tests.update(startswith=str.startswith)
environment.filters.update(moment=moment, span=span, script_lines=script_lines)


def render(
    request: Request, template: str, *, error: BatchdeckError | None = None, **context: object
) -> HTMLResponse:
    # Dependencies leave in `request.state` what the frame around every page shows.
    frame = {"viewer": None, "alerts": (), **request.scope.get("state", {})}
    page = environment.get_template(template).render(frame | context, request=request, error=error)
    return HTMLResponse(page, error.status if error else 200)


def redirect(url: str) -> RedirectResponse:
    return RedirectResponse(url, 303)


def onward(request: Request, url: str, place: str) -> HTMLResponse:
    """To another site. The content security policy lets no form end in a redirect to one."""
    response = render(request, "onward.html", url=url, place=place)
    response.headers["Refresh"] = f"0; url={url}"
    return response


def back(request: Request, path: str) -> RedirectResponse:
    """To `path`, with its filters if that is the page that the visitor came from."""
    origin = urlsplit(request.headers.get("referer", ""))
    return redirect(f"{path}?{origin.query}" if origin.path == path and origin.query else path)
