"""A job's logs: where they are, and their text as it is written."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import Response
from fastapi.responses import StreamingResponse
from sqlmodel import Session

from app.accounts.models import Person
from app.clusters.links import Links
from app.clusters.profiles import Profiles
from app.db import Database
from app.errors import BatchdeckError, NotFound
from app.jobs import records
from app.jobs.models import NO_TASK, Job, Run
from app.jobs.records import OwnJob
from app.logs.following import Followers, Piece
from app.logs.reading import read_on
from app.remote.errors import RemoteFileMissing
from app.schedulers.base import LogOwner
from app.spec.arrays import parse_tasks
from app.web.changes import Changes
from app.web.services import service

Stream = Literal["stdout", "stderr"]

_PLAIN_TEXT = "text/plain; charset=utf-8"


@dataclass(frozen=True)
class TaskView:
    own: OwnJob
    task: int
    run: Run | None

    @property
    def has_started(self) -> bool:
        return bool(self.run and self.run.started_at)

    @property
    def is_over(self) -> bool:
        return self.own.job.is_over or bool(self.run and self.run.state.final)


@dataclass(frozen=True)
class Changed:
    version: int
    job: Job


@dataclass(frozen=True)
class Written:
    stream: Stream
    piece: Piece


@dataclass(frozen=True)
class Ended:
    """The stream is complete, or else `problem` says why it cannot be read."""

    stream: Stream
    problem: str | None = None


Event = Changed | Written | Ended


def view_task(session: Session, person: Person, job_id: int, task: int | None) -> TaskView:
    """One task of a job: by default the first, or the job itself if it is not an array."""
    own = records.own_job(session, person, job_id)
    tasks = parse_tasks(own.job.array) or (NO_TASK,)
    if task is not None and task not in tasks:
        raise NotFound(f"This job has no task {task}.", field="task")
    chosen = tasks[0] if task is None else task
    return TaskView(own, chosen, records.latest_run(session, own.job, chosen))


class Output:
    def __init__(self, db: Database, links: Links, profiles: Profiles, changes: Changes) -> None:
        self._db = db
        self._links = links
        self._profiles = profiles
        self._changes = changes
        self._followers = Followers()

    def path(self, view: TaskView, stream: Stream) -> str | None:
        job, run = view.own.job, view.run
        owner = LogOwner(
            user=job.unix_user,
            name=job.name,
            scheduler_id=job.scheduler_id,
            task=None if view.task == NO_TASK else view.task,
            own_id=run.own_id if run and run.started_at else None,
            nodes=run.nodes if run else None,
        )
        pattern = job.stdout if stream == "stdout" else job.stderr
        if not job.scheduler_id or not pattern or pattern == "/dev/null":
            return None
        return self._profiles.scheduler(view.own.seat.cluster).log_path(pattern, owner)

    async def download(self, view: TaskView, stream: Stream, offset: int) -> Response:
        """The log from `offset` to its present end. It is empty until the job has started."""
        if not (path := self.path(view, stream)):
            return Response(media_type=_PLAIN_TEXT)
        worker = await self._links.of(view.own.connection()).worker()
        try:
            first = await worker.read(path, offset)
        except RemoteFileMissing:
            if view.is_over and view.has_started:
                raise NotFound(f"The log is not there: {path}") from None
            return Response(media_type=_PLAIN_TEXT)
        return StreamingResponse(read_on(worker, path, first), media_type=_PLAIN_TEXT)

    async def watch(
        self,
        person: Person,
        view: TaskView,
        offsets: Mapping[Stream, int],
        most_behind: int | None = None,
    ) -> AsyncGenerator[Event]:
        """Each change of the job and each piece of its logs, for as long as streams may last."""
        # With room for one event, a slow viewer stops only its own readers.
        events: asyncio.Queue[Event | None] = asyncio.Queue(1)
        finished = asyncio.Event()
        readers: dict[Stream, asyncio.Task[None]] = {}

        def view_again(session: Session) -> TaskView:
            task = None if view.task == NO_TASK else view.task
            return view_task(session, person, view.own.job.id, task)

        async def read(stream: Stream, view: TaskView, path: str | None) -> None:
            problem = None
            try:
                async for piece in self._pieces(view, path, offsets[stream], finished, most_behind):
                    await events.put(Written(stream, piece))
            except RemoteFileMissing:
                if (await self._db.read(view_again)).has_started:
                    problem = f"The log is not there: {path}"
            except BatchdeckError as error:
                problem = error.message
            await events.put(Ended(stream, problem))

        async def follow_job() -> None:
            with contextlib.suppress(NotFound):
                async for version in self._changes.follow(person.id):
                    current = await self._db.read(view_again)
                    await events.put(Changed(version, current.own.job))
                    if current.is_over:
                        finished.set()
                    for stream in offsets.keys() - readers.keys():
                        if (path := self.path(current, stream)) or current.is_over:
                            readers[stream] = asyncio.create_task(read(stream, current, path))
            await events.put(None)

        following = asyncio.create_task(follow_job())
        try:
            while event := await events.get():
                yield event
        finally:
            for task in (following, *readers.values()):
                task.cancel()

    async def _pieces(
        self,
        view: TaskView,
        path: str | None,
        offset: int,
        finished: asyncio.Event,
        most_behind: int | None,
    ) -> AsyncIterator[Piece]:
        if path:
            link = self._links.of(view.own.connection())
            async for piece in self._followers.follow(link, path, offset, finished, most_behind):
                yield piece


JobOutput = Annotated[Output, service(Output)]
