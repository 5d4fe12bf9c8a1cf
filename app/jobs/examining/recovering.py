"""Getting hold of the script and the log paths of a job that was submitted from a shell."""

import contextlib
from dataclasses import dataclass

from sqlmodel import Session

from app.jobs import records, search
from app.jobs.models import Job, Source
from app.remote.client import Worker
from app.remote.commands import Command
from app.remote.errors import RemoteError
from app.schedulers.base import Batch, CommandLine, Scheduler
from app.schedulers.reports import Trail
from app.spec.site import Target
from app.spec.values import LONGEST_SCRIPT


@dataclass(frozen=True)
class Found:
    script: str = ""
    is_later: bool = False

    @property
    def is_exact(self) -> bool:
        return bool(self.script) and not self.is_later


async def from_file(worker: Worker, job: Job, call: CommandLine) -> Found:
    if call.command:
        return Found(f"#!/bin/sh\n{call.command}\n")
    with contextlib.suppress(RemoteError):
        if call.path:
            script = (await worker.read_whole(call.path, LONGEST_SCRIPT)).decode(errors="replace")
            changed = await worker.output_of(Command(["stat", "-Lc", "%Y", "--", call.path]))
            # The path was only one reading of a command line that has lost its quotes.
            if script.startswith("#!") and "\0" not in script:
                return Found(script, is_later=int(changed) > job.created_at.timestamp())
    return Found()


async def from_scheduler(worker: Worker, command: Command) -> Found:
    with contextlib.suppress(RemoteError):
        if (script := await worker.output_of(command)).startswith("#!"):
            return Found(script)
    return Found()


def store(
    session: Session, job_id: int, found: Found, scheduler: Scheduler, target: Target
) -> None:
    job = session.get_one(Job, job_id)
    source, trail = records.source_of(session, job), Trail(**job.trail or {})
    call = scheduler.retrace(trail)
    batch = Batch(
        script=found.script or "#!/bin/sh\n",
        folder=trail.folder or "~",
        arguments=list(call.arguments),
        options=call.directives,
    )
    source.script, source.script_is_later = found.script, found.is_later
    source.handover = batch.model_dump(exclude={"script"}, exclude_defaults=True)
    source.overrides = {"directives": call.directives} if call.directives else None
    if not trail.stdout and trail.folder and (found.script or trail.line):
        plan = scheduler.plan(batch, target)
        job.stdout, job.stderr = plan.stdout, plan.stderr
    search.index(session, [(job, source)])


def known(source: Source) -> Found:
    return Found(source.script, source.script_is_later)
