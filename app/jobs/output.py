"""A job's logs: where they are, and their text as it is written."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import Depends, Response
from fastapi.responses import StreamingResponse
from sqlmodel import Session

from app.accounts.access import Viewer
from app.accounts.models import Person
from app.clusters.links import Links
from app.clusters.profiles import Profiles
from app.db import Database
from app.errors import BatchdeckError, NotFound, Unavailable
from app.jobs import records, tails
from app.jobs.models import NO_TASK, Job, Run
from app.jobs.records import OwnJob
from app.logs.files import LogFile, Remnant, RemoteFile
from app.logs.following import OVERLAP, Followers, Piece, Place, rest_of
from app.logs.reading import read_on
from app.remote.errors import RemoteFileMissing, Unreachable
from app.schedulers.base import LogOwner
from app.schedulers.reports import FINAL_STATES, State
from app.spec.arrays import parse_tasks
from app.web.changes import Changes
from app.web.forms import Id
from app.web.services import Db, service

Stream = Literal["stdout", "stderr"]

# How long a page waits for the cluster before it shows the kept end of a log instead. Downloads
# and programs wait for the whole file, since a first login may just be slow.
PATIENCE = 3.0

_UNKNOWN_PATH = "The scheduler does not say where this job's log is."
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
    def state(self) -> State | None:
        """None while the task has yet to start."""
        if self.run:
            return self.run.state
        return State.CANCELLED if self.task in parse_tasks(self.own.job.dropped_tasks) else None

    @property
    def is_over(self) -> bool:
        return self.own.job.is_over or self.state in FINAL_STATES

    @property
    def streams(self) -> list[Stream]:
        """Errors have no log of their own when they go to the same file."""
        return ["stdout"] if self.own.job.stdout == self.own.job.stderr else ["stdout", "stderr"]

    def pattern(self, stream: Stream) -> str | None:
        return self.own.job.stdout if stream == "stdout" else self.own.job.stderr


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
    """The stream is complete, or else `problem` says why its file cannot be read."""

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


async def _own_task(viewer: Viewer, db: Db, job_id: Id, task: int | None = None) -> TaskView:
    return await db.read(view_task, viewer, job_id, task)


OwnTask = Annotated[TaskView, Depends(_own_task)]


class Output:
    def __init__(self, db: Database, links: Links, profiles: Profiles, changes: Changes) -> None:
        self._db = db
        self._links = links
        self._profiles = profiles
        self._changes = changes
        self._followers = Followers()
        # A change wakes all of a member's viewers. Reading at once, they would stall every log.
        self._turns: defaultdict[int, asyncio.Lock] = defaultdict(asyncio.Lock)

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
        pattern = view.pattern(stream)
        if not job.scheduler_id or not pattern or pattern == "/dev/null":
            return None
        return self._profiles.scheduler(view.own.seat.cluster).log_path(pattern, owner)

    async def open(self, view: TaskView, stream: Stream, patience: float | None = None) -> LogFile:
        """The log's file, or its kept end if the file cannot be had."""
        return await self._remnant(view, stream, patience) or await self._file(view, stream)

    async def download(self, view: TaskView, stream: Stream, offset: int) -> Response:
        """The log from `offset` to its present end. It is empty until the job has started."""
        never_ran = view.is_over and not view.has_started
        if never_ran or (view.pattern(stream) and not self.path(view, stream)):
            return Response(media_type=_PLAIN_TEXT)
        file = await self.open(view, stream)
        try:
            first = await file.read(offset)
        except RemoteFileMissing:
            if view.is_over and view.has_started:
                raise NotFound(f"The log is not there: {self.path(view, stream)}") from None
            return Response(media_type=_PLAIN_TEXT)
        headers = {"Log-Offset": str(first.offset)}
        return StreamingResponse(read_on(file, first), headers=headers, media_type=_PLAIN_TEXT)

    async def watch(
        self,
        person: Person,
        view: TaskView,
        places: Mapping[Stream, Place | None],
        *,
        skim: bool = False,
    ) -> AsyncGenerator[Event]:
        """Each change of the job and each piece of its logs, for as long as streams may last."""
        # With room for one event, a slow viewer stops only its own readers.
        events: asyncio.Queue[Event | None] = asyncio.Queue(1)
        finished = asyncio.Event()
        readers: dict[Stream, asyncio.Task[None]] = {}
        paths: dict[Stream, str | None] = {}

        def view_again(session: Session) -> TaskView:
            task = None if view.task == NO_TASK else view.task
            return view_task(session, person, view.own.job.id, task)

        async def read(stream: Stream, view: TaskView) -> None:
            problem = None
            try:
                async for piece in self._pieces(view, stream, places[stream], finished, skim):
                    await events.put(Written(stream, piece))
            except RemoteFileMissing:
                if (await self._db.read(view_again)).has_started:
                    problem = f"The log is not there: {paths[stream]}"
            except BatchdeckError as error:
                problem = error.message
            await events.put(Ended(stream, problem))

        def is_outdated(current: TaskView) -> bool:
            """A requeue can revive a job and move its logs. The client then connects again."""
            moved = any(self.path(current, stream) != path for stream, path in paths.items())
            revived = finished.is_set() and not current.is_over
            return moved or revived or current.streams != view.streams

        async def keep_up(version: int) -> bool:
            """False if outdated. Apart, so that what it reads is not held between changes."""
            async with self._turns[person.id]:
                current = await self._db.read(view_again)
            await events.put(Changed(version, current.own.job))
            if is_outdated(current):
                return False
            if current.is_over:
                finished.set()
            for stream in places.keys() - readers.keys():
                if (path := self.path(current, stream)) or current.is_over:
                    paths[stream] = path
                    readers[stream] = asyncio.create_task(read(stream, current))
            return True

        async def follow_job() -> None:
            with contextlib.suppress(NotFound):
                async for version in self._changes.follow(person.id):
                    if not await keep_up(version):
                        break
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
        stream: Stream,
        place: Place | None,
        finished: asyncio.Event,
        skim: bool,
    ) -> AsyncIterator[Piece]:
        if remnant := await self._remnant(view, stream, PATIENCE if skim else None):
            yield await rest_of(remnant, place)
            raise Unavailable(remnant.reason)
        if not view.pattern(stream):
            raise NotFound(_UNKNOWN_PATH)
        if path := self.path(view, stream):
            link = self._links.of(view.own.connection())
            async for piece in self._followers.follow(link, path, place, finished, skim=skim):
                yield piece

    async def _file(self, view: TaskView, stream: Stream) -> RemoteFile:
        if not (path := self.path(view, stream)):
            raise NotFound("There is no such log." if view.pattern(stream) else _UNKNOWN_PATH)
        return RemoteFile(await self._links.of(view.own.connection()).worker(), path)

    async def _remnant(
        self, view: TaskView, stream: Stream, patience: float | None
    ) -> Remnant | None:
        """The kept end of a finished log, unless the cluster still has that very log."""
        if not view.is_over or not view.run:
            return None
        kept_as = stream if stream in view.streams else "stdout"
        if not (kept := await self._db.read(tails.kept, view.run, kept_as)):
            return None
        ending = kept.between(kept.end - OVERLAP, kept.end)
        try:
            async with asyncio.timeout(patience):
                file = await self._file(view, stream)
                if (await file.read(ending.offset, len(ending.data))).data == ending.data:
                    return None
            cause = "The file has been overwritten since the job ended."
        except RemoteFileMissing:
            cause = "The file is no longer on the cluster."
        except TimeoutError:
            cause = "The cluster is slow to answer."
        except Unreachable:
            cause = "The cluster cannot be reached."
        except BatchdeckError as error:
            cause = error.message
        extent = f"last {tails.KEPT // 1024} kB" if kept.offset else "copy"
        return Remnant(kept, f"{cause} This is the {extent} that Batchdeck kept.")


JobOutput = Annotated[Output, service(Output)]
