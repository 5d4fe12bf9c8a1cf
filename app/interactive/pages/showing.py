"""The pages of sessions and terminals."""

from datetime import datetime, timedelta
from functools import partial
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Query, Request, Response

from app.accounts.access import Viewer
from app.clusters.alerts import Seats
from app.clusters.connections import working_seat
from app.clusters.links import MemberLinks
from app.clusters.profiles import Sites
from app.db import now
from app.errors import BatchdeckError, NotFound
from app.interactive import glance, own_tools, places, sessions
from app.interactive.notebooks import addresses
from app.interactive.notebooks.passes import NotebookPasses
from app.interactive.notebooks.servers import NotebookServers
from app.interactive.pages.sockets import Number
from app.interactive.sessions import Kind
from app.interactive.sign_ins import sign_in_of
from app.interactive.terminals import OpenTerminals
from app.jobs.desk import JobDesk
from app.jobs.following import Tracking
from app.jobs.models import Run
from app.jobs.output import OwnTask
from app.schedulers.reports import State
from app.web.forms import Id, Typed
from app.web.rendering import onward, redirect, render
from app.web.security import WITH_INLINE_STYLES, local_path
from app.web.services import Config, Db

router = APIRouter(prefix="/interactive")


def _ends_at(run: Run | None) -> datetime | None:
    if run and run.state is State.RUNNING and run.started_at and run.time_limit:
        return run.started_at + timedelta(seconds=run.time_limit)
    return None


async def _about_job(view: OwnTask, sites: Sites, tracking: Tracking) -> dict[str, Any]:
    tracking.view(view.own)
    job, seat, run = view.own.job, view.own.seat, view.run
    scheduler, alias = sites.scheduler(seat.cluster), f"{seat.cluster.name}-{job.scheduler_id}"
    is_running = bool(run and run.state is State.RUNNING and not view.is_over)
    node = scheduler.first_node(run.nodes) if run and scheduler.vocabulary else None
    return {
        "view": view,
        "job": job,
        "seat": seat,
        "run": run,
        "is_running": is_running,
        "no_entrance": scheduler.no_entrance,
        "why_it_waits": view.own.why_it_waits(sites),
        "ssh_alias": alias,
        "ssh_entry": own_tools.ssh_entry(seat, alias, node) if is_running else None,
        "jupyterhub": sites.named(seat.cluster.profile).jupyterhub,
        "ends_at": _ends_at,
        "now": now(),
    }


AboutJob = Annotated[dict[str, Any], Depends(_about_job)]


def _with_terminal(request: Request, template: str, **context: Any) -> Response:
    response = render(request, template, **context)
    response.headers.update(WITH_INLINE_STYLES)  # xterm.js writes style elements.
    return response


@router.get("")
async def overview(
    request: Request, viewer: Viewer, seats: Seats, db: Db, sites: Sites, terminals: OpenTerminals
) -> Response:
    return render(
        request,
        "interactive/overview.html",
        sessions=await db.read(sessions.active, viewer),
        terminals=terminals.of(viewer),
        seats=[seat for seat in seats if not seat.switched_off],
        sites=sites,
        new_login_shell=lambda name: terminals.unused(viewer, partial(places.login_url, name)),
        ends_at=_ends_at,
        now=now(),
    )


@router.get("/clusters/{name}/shell")
async def login_shell(
    request: Request,
    viewer: Viewer,
    db: Db,
    terminals: OpenTerminals,
    name: str,
    number: Number = 1,
) -> Response:
    seat = await db.read(working_seat, viewer, name)
    url_of = partial(places.login_url, seat.cluster.name)
    return _with_terminal(
        request,
        "interactive/login_shell.html",
        seat=seat,
        number=number,
        url=url_of(number),
        another=terminals.unused(viewer, url_of, after=number),
    )


@router.get("/jobs/{job_id}/shell")
async def job_shell(
    request: Request,
    viewer: Viewer,
    view: OwnTask,
    about: AboutJob,
    terminals: OpenTerminals,
    number: Number = 1,
) -> Response:
    url_of = partial(places.job_url, view)
    another = terminals.unused(viewer, url_of, after=number)
    page = "interactive/job_shell.html"
    return _with_terminal(
        request, page, number=number, url=url_of(number), another=another, **about
    )


@router.post("/terminals/close")
async def close_terminal(
    viewer: Viewer, terminals: OpenTerminals, terminal: Typed = ""
) -> Response:
    terminals.close(viewer, terminal)
    return redirect("/interactive")


@router.get("/jobs/{job_id}")
async def show_session(
    request: Request, view: OwnTask, about: AboutJob, settings: Config, servers: NotebookServers
) -> Response:
    if view.own.job.session_kind != Kind.JUPYTER:
        return redirect(places.job_url(view))
    seat, server = view.own.seat, servers.known(view) if about["is_running"] else None
    return render(
        request,
        "interactive/notebook.html",
        server=server,
        open_url=server and addresses.start_url(settings, request, f"{server.base_url}lab"),
        tunnel=server and own_tools.tunnel_command(seat, server),
        direct_url=server and own_tools.direct_url(seat, server),
        **about,
    )


@router.post("/jobs/{job_id}/end")
async def end_session(viewer: Viewer, desk: JobDesk, job_id: Id) -> Response:
    await desk.cancel(viewer, [job_id])
    return redirect("/interactive")


@router.get("/jobs/{job_id}/glance")
async def look_into_job(
    request: Request, viewer: Viewer, view: OwnTask, db: Db, sites: Sites, links: MemberLinks
) -> Response:
    seen, problem = None, None
    try:
        connection = await db.read(places.reachable, viewer, view)
        seen = await glance.take(await links.of(connection).worker(), sites, view)
    except BatchdeckError as error:
        problem = error.message
    page = "interactive/glance.html"
    return render(request, page, glance=seen, problem=problem, run=view.run, now=now())


@router.get("/notebooks/vouch")
async def vouch(
    request: Request,
    _: Viewer,
    settings: Config,
    passes: NotebookPasses,
    challenge: Annotated[str, Query(pattern=r"^[0-9a-f]{64}$")],
    next: str = "/",
) -> Response:
    """Send a signed-in browser back to the notebooks' host with a ticket."""
    if not (origin := addresses.notebook_origin(settings, request)):
        raise NotFound("This portal has no host name for notebooks. Use the tunnel instead.")
    query = {"ticket": passes.ticket(sign_in_of(request), challenge), "next": local_path(next)}
    return onward(request, f"{origin}{addresses.ARRIVE}?{urlencode(query)}", "JupyterLab")
