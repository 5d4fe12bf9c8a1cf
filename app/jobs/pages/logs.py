"""A job page's logs."""

from base64 import b64encode
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from app.accounts.access import Viewer
from app.jobs.models import NO_TASK
from app.jobs.output import (
    PATIENCE,
    Changed,
    Ended,
    Event,
    JobOutput,
    OwnTask,
    Stream,
    Written,
)
from app.logs import reading
from app.logs.files import LogFile
from app.logs.following import Piece, Place
from app.logs.searching import Hits, Search, line_at
from app.web.events import EventStream, event
from app.web.forms import Offset

# A `Place` as the page hands it back: the offset, and perhaps the checksum.
Resume = Annotated[str | None, Query(pattern=r"^[0-9]{1,18}(-[0-9]{1,10})?$")]

router = APIRouter()
streams = APIRouter()  # Apart, since a stream needs nothing of the frame around pages.


async def _log(view: OwnTask, output: JobOutput, stream: Stream = "stdout") -> LogFile:
    return await output.open(view, stream, PATIENCE)


Log = Annotated[LogFile, Depends(_log)]


@router.get("/jobs/{job_id}/log")
async def download_log(view: OwnTask, output: JobOutput, stream: Stream = "stdout") -> Response:
    response = await output.download(view, stream, 0)
    task = "" if view.task == NO_TASK else f"-task-{view.task}"
    extent = "-end-only" if int(response.headers.get("Log-Offset", 0)) else ""
    name = f"job-{view.own.job.id}{task}-{stream}{extent}.log"
    response.headers["Content-Disposition"] = f'attachment; filename="{name}"'
    return response


@router.get("/jobs/{job_id}/log/part")
async def part(log: Log, side: reading.Side, offset: Offset = 0) -> dict[str, object]:
    chunk = await reading.part(log, side, offset)
    data = b64encode(chunk.data).decode()
    return {"start": chunk.offset, "data": data, "first": log.first, "size": chunk.size}


@router.get("/jobs/{job_id}/log/line")
async def line(log: Log, offset: Offset = 0) -> dict[str, int | None]:
    return {"line": await line_at(log, offset)}


@router.get("/jobs/{job_id}/log/search")
async def search_log(log: Log, search: Annotated[Search, Depends()]) -> Hits:
    return await search.run(log)


@streams.get("/jobs/{job_id}/events")
async def events(
    viewer: Viewer,
    view: OwnTask,
    output: JobOutput,
    seen: int = 0,
    stdout: Resume = None,
    stderr: Resume = None,
) -> Response:
    """The page's one stream: when to fetch itself again, and its logs from where they left off."""
    resumed = {"stdout": stdout, "stderr": stderr}
    places = {stream: _place(resumed[stream]) for stream in view.streams}
    return EventStream(_as_events(output.watch(viewer, view, places, skim=True), seen))


async def _as_events(happenings: AsyncGenerator[Event], seen: int) -> AsyncGenerator[bytes]:
    async with aclosing(happenings):
        async for happening in happenings:
            match happening:
                case Written(stream, piece):
                    yield _log_event(stream, piece)
                case Changed(version) if version != seen:
                    yield event("changed", version)
                case Ended():
                    yield event("end", vars(happening))


def _place(resume: str | None) -> Place | None:
    return Place(*map(int, resume.split("-"))) if resume else None


def _log_event(stream: Stream, piece: Piece) -> bytes:
    # Bytes, not text: the page has to know the offset of every line, whatever the log holds.
    data = b64encode(piece.data).decode()
    resume = "-".join(str(number) for number in vars(piece.resume).values() if number is not None)
    details = vars(piece) | {"stream": stream, "data": data, "resume": resume}
    return event("log", details)
