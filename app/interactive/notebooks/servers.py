"""Where a job's JupyterLab listens. Only the job's own private folder is ever asked."""

import asyncio
import contextlib
import time
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError
from sqlmodel import Session, col, select

from app.accounts.models import Person
from app.clusters.links import Links
from app.clusters.models import Cluster
from app.clusters.profiles import Profiles
from app.errors import BatchdeckError, NotFound, Unavailable
from app.interactive import places, scripts
from app.interactive.sessions import Kind
from app.jobs.models import Job
from app.jobs.output import TaskView, view_task
from app.remote.errors import RemoteFileMissing
from app.web.changes import Changes
from app.web.services import service

SEARCH_LASTS = 120.0  # A page that still wants to know starts another.
MOST_REMEMBERED = 1000
# Once Jupyter has gone, anyone on the node may take its port, before the job is known to be over.
TRUSTED_FOR = 1.0

RunKey = tuple[int, int]


class Server(BaseModel):
    """The part of Jupyter's own note of itself that the portal needs."""

    hostname: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$")
    port: int = Field(ge=1024, le=65535)
    base_url: str = Field(pattern=r"^/[a-z0-9._/-]+/$")
    token: str = Field(pattern=r"^[0-9a-f]{48}$", repr=False)


class Servers:
    def __init__(self, links: Links, profiles: Profiles, changes: Changes) -> None:
        self._links = links
        self._profiles = profiles
        self._changes = changes
        self._notes: dict[RunKey, tuple[Server, float]] = {}  # With the time of reading.
        self._searches: dict[RunKey, asyncio.Task[None]] = {}

    def known(self, view: TaskView) -> Server | None:
        """For a page, which hears of a change once the server has been found."""
        if (key := _key(view)) in self._notes:
            return self._notes[key][0]
        if key not in self._searches:
            self._searches[key] = asyncio.create_task(self._search(view))
        return None

    async def find(self, view: TaskView) -> Server:
        server, read_at = self._notes.get(_key(view), (None, 0.0))
        if time.monotonic() - read_at > TRUSTED_FOR:
            server = await self._look(view)
        if not server:
            raise Unavailable("JupyterLab is not running in this job. Its log may say why.")
        return server

    async def _search(self, view: TaskView) -> None:
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(SEARCH_LASTS):
                    while True:
                        with contextlib.suppress(BatchdeckError):
                            await self._links.of(view.own.connection()).ready()
                            if await self._look(view):
                                return
                        await asyncio.sleep(0.5)
        finally:
            del self._searches[_key(view)]
            self._changes.announce(view.own.job.owner_id)

    async def _look(self, view: TaskView) -> Server | None:
        server = None
        with contextlib.suppress(RemoteFileMissing, ValidationError):  # Or it is half written.
            server = await self._read_note(view)
        self._notes.pop(_key(view), None)
        if server:
            self._notes[_key(view)] = server, time.monotonic()
        if len(self._notes) > MOST_REMEMBERED:
            del self._notes[next(iter(self._notes))]
        return server

    async def _read_note(self, view: TaskView) -> Server | None:
        connection = view.own.connection()
        worker = await self._links.of(connection).worker()
        target = self._profiles.target(view.own.seat.cluster, connection)
        folder = target.folder(scripts.SESSIONS, view.own.job.scheduler_id or "")
        for name in await worker.names_in(folder):
            if name.startswith("jpserver-") and name.endswith(".json"):
                return Server.model_validate_json(
                    await worker.read_whole(f"{folder}/{name}", 2**16)
                )
        return None


def _key(view: TaskView) -> RunKey:
    return view.own.job.id, places.running(view).id


def notebook_at(session: Session, person: Person, cluster: str, scheduler_id: str) -> TaskView:
    """The member's own running JupyterLab, by the two names that begin its addresses."""
    query = select(Job.id).join(Cluster).where(Job.owner_id == person.id, Cluster.name == cluster)
    query = query.where(Job.scheduler_id == scheduler_id, Job.session_kind == Kind.JUPYTER)
    if not (job_id := session.exec(query.order_by(col(Job.id).desc())).first()):
        raise NotFound("You have no such notebook.")
    view = view_task(session, person, job_id, None)
    places.reachable(session, person, view)
    return view


NotebookServers = Annotated[Servers, service(Servers)]
