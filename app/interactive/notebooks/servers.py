"""Where a job's JupyterLab listens. Only the job's own private folder is ever asked."""

import asyncio
import contextlib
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
from app.web.changes import Changes
from app.web.services import service

SEARCH_LASTS = 120.0  # A page that still wants to know starts another.
PATIENCE = 20.0
MOST_REMEMBERED = 1000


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
        self._searches: dict[int, asyncio.Task[Server | None]] = {}  # By run.

    def known(self, view: TaskView) -> Server | None:
        """For a page, which hears of a change once the server has been found."""
        search = self._search(view)
        return search.result() if search.done() else None

    async def find(self, view: TaskView) -> Server:
        await asyncio.wait([self._search(view)], timeout=PATIENCE)
        if not (server := self.known(view)):
            raise Unavailable("JupyterLab has not answered yet. Try again in a moment.")
        return server

    def _search(self, view: TaskView) -> asyncio.Task[Server | None]:
        run = places.running(view)
        search = self._searches.pop(run.id, None)
        if not search or (search.done() and not search.result()):
            search = asyncio.create_task(self._look(view))
            search.add_done_callback(lambda _: self._changes.announce(view.own.job.owner_id))
        self._searches[run.id] = search
        if len(self._searches) > MOST_REMEMBERED:
            del self._searches[next(iter(self._searches))]
        return search

    async def _look(self, view: TaskView) -> Server | None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(SEARCH_LASTS):
                while True:
                    with contextlib.suppress(BatchdeckError, ValidationError):
                        if server := await self._read_note(view):
                            return server
                    await asyncio.sleep(0.5)
        return None

    async def _read_note(self, view: TaskView) -> Server | None:
        connection = view.own.connection()
        worker = await self._links.of(connection).ready()
        target = self._profiles.target(view.own.seat.cluster, connection)
        folder = target.folder(scripts.SESSIONS, view.own.job.scheduler_id or "")
        for name in await worker.names_in(folder):
            if name.startswith("jpserver-") and name.endswith(".json"):
                return Server.model_validate_json(
                    await worker.read_whole(f"{folder}/{name}", 2**16)
                )
        return None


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
