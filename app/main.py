"""Wiring: the portal's long-lived parts, and its start and stop."""

import asyncio
import importlib.util
import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

import uvicorn
from fastapi import FastAPI
from starlette.types import ASGIApp, Receive, Scope, Send
lazy from starlette.middleware.sessions import SessionMiddleware  # It needs the oidc extra.

from app.accounts import sso
from app.accounts.gate import Gate
from app.clusters.links import Links
from app.clusters.profiles import Profiles
from app.clusters.surveys import Surveys
from app.composer.preflight import Preflight
from app.db import Database
from app.errors import Invalid
from app.files.quotas import Quotas
from app.interactive.notebooks.host import NotebookHost
from app.interactive.notebooks.passes import Passes
from app.interactive.notebooks.servers import Servers
from app.interactive.sign_ins import SignIns
from app.interactive.terminals import Terminals
from app.jobs.desk import Desk
from app.jobs.following import Following
from app.jobs.intake import Intake
from app.jobs.output import Output
from app.jobs.submission import Submissions
from app.library import starters
from app.library.snapshots import Camera
from app.notifications.courier import Courier
from app.notifications.sending import Sender
from app.pipelines.handover import Handover
from app.pipelines.launching import Launcher
from app.pipelines.steward import Steward
from app.routes import add_routes
from app.settings import Settings
from app.spec import gpus, quantities
from app.usage.calendar import Calendar
from app.usage.keeper import Keeper
from app.usage.watching import Watching
from app.vault import Vault
from app.web.admission import Admission
from app.web.changes import Changes
from app.web.failures import show_errors
from app.web.rendering import environment
from app.web.security import Protection
from app.web.traffic import Traffic

LARGEST_BODY = 8 * 2**20


def _leaving_nothing_behind(app: ASGIApp) -> ASGIApp:
    """Uvicorn keeps an idle connection's last scope, with all that the request has put there."""

    async def on_a_copy(scope: Scope, receive: Receive, send: Send) -> None:
        await app({**scope, "state": {}}, receive, send)

    return on_a_copy


class Server(uvicorn.Server):
    def __init__(self, app: FastAPI, **options: Any) -> None:
        # No access log: addresses hold invitation secrets.
        options |= {"log_config": None, "access_log": False, "timeout_graceful_shutdown": 3}
        # Longer than clients and proxies keep an idle connection, or they would send on one
        # just as we close it. Caddy keeps it for two minutes.
        options["timeout_keep_alive"] = 130
        options["ws_per_message_deflate"] = False  # It would cost each terminal memory and time.
        # Notebooks are served beside the portal, out of reach of its routes, headers and limits.
        both = app.state.services[NotebookHost].beside(app)
        super().__init__(uvicorn.Config(_leaving_nothing_behind(both), **options))
        self._changes: Changes = app.state.services[Changes]

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._changes.end_streams()  # Uvicorn waits for open responses.
        await super().shutdown(sockets)


def create_app(settings: Settings) -> FastAPI:
    db = Database(settings)
    profiles = Profiles(settings)
    changes = Changes()
    traffic = Traffic()
    vault = Vault(settings)
    links = Links(db, vault, changes, is_demo=settings.is_demo)
    surveys = Surveys(db, links, profiles, changes)
    output = Output(db, links, profiles, changes)
    submissions = Submissions(db, vault, links, profiles)
    intake = Intake()
    following = Following(
        settings, db, intake, links, profiles, submissions, output, changes, traffic
    )
    desk = Desk(db, links, profiles, submissions, following, output, changes)
    watching = Watching(settings.history_days, db, intake, links, profiles, changes, traffic)
    calendar = Calendar(settings.time_zone)
    keeper = Keeper(calendar, db, intake, following, watching, changes, traffic)
    steward = Steward(db, submissions, following, desk, changes)
    handover = Handover(db, links, profiles, submissions, desk, steward)
    quotas = Quotas(links)
    sender = Sender(settings)
    courier = Courier(db, vault, sender, changes)
    sign_ins = SignIns(db, changes)
    terminals = Terminals(links, sign_ins, changes)
    servers = Servers(links, profiles, changes)
    passes = Passes(vault)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        await db.write(starters.install)
        courier.start()
        await following.start()
        await keeper.start()
        tidying = asyncio.create_task(links.keep_tidy())
        yield
        tidying.cancel()
        await terminals.stop()
        await keeper.stop()
        await following.stop()
        await courier.stop()
        links.close()
        db.close()

    app = FastAPI(
        title="Batchdeck",
        version=version("batchdeck"),
        openapi_url="/api/v1/openapi.json",
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
        max_body_size=LARGEST_BODY,
        # Addresses hold secrets, so no variable may have them sent anywhere.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    services = [db, vault, profiles, changes, links, surveys, desk, output]
    services += [following, Gate(db), Preflight(links, profiles, quotas), sender, quotas]
    services += [Camera(db, vault, output), keeper, watching, sso.Provider(settings)]
    services += [Launcher(db, profiles, handover, steward)]
    services += [sign_ins, terminals, servers, passes, Admission()]
    services.append(NotebookHost(settings, db, links, sign_ins, passes, servers))
    app.state.services = {Settings: settings} | {type(service): service for service in services}
    app.state.is_demo = settings.is_demo
    if settings.oidc_issuer:
        _add_sso_cookie(app, settings)
    app.add_middleware(Protection)
    app.add_middleware(traffic.counting)
    environment.filters.update(size=quantities.size_in_words, duration=quantities.duration_in_words)
    environment.filters.update(gpu_model=gpus.model_in_words)
    environment.globals.update(sso_name=sso.name_of_provider)
    show_errors(app)
    add_routes(app)
    return app


def _add_sso_cookie(app: FastAPI, settings: Settings) -> None:
    """It lasts only for the way to the provider and back."""
    if not importlib.util.find_spec("authlib"):
        raise Invalid("Single sign-on needs an extra. In the checkout, run: pip install '.[oidc]'")
    app.add_middleware(
        SessionMiddleware,
        secret_key=secrets.token_hex(),
        session_cookie="batchdeck-sso",
        max_age=900,
        path="/sso",
        https_only=settings.base_url.startswith("https"),
    )
