"""The code that a job is submitted with: its git commit, and a copy of it if asked for."""

import contextlib
import re
from collections.abc import Collection

from sqlmodel import Session, update

from app.db import Database
from app.errors import BatchdeckError, Invalid
from app.jobs.drafts import Draft
from app.jobs.models import Source
from app.remote import files
from app.remote.client import Worker
from app.remote.commands import Command, tool


async def take_copy(worker: Worker, draft: Draft, marker: str) -> str:
    if draft.batch.folder == "~":
        raise Invalid(
            "To be copied, the folder must be known before the job runs.", field="workdir"
        )
    copy = draft.target.folder("code", marker)
    result = await worker.run(tool("snapshot", draft.batch.folder, copy, timeout=120))
    if not result.ok:
        raise Invalid(f"The working directory was not copied. {result.complaint}", field="snapshot")
    return copy


async def drop_copies(worker: Worker, copies: Collection[str]) -> None:
    """For jobs that were refused, perhaps because their copy had taken the last room."""
    if copies:
        with contextlib.suppress(BatchdeckError):
            await files.delete(worker, list(copies), [], recursive=True)


async def record_commit(db: Database, worker: Worker, job_id: int, folder: str) -> None:
    # Without optional locks, so that the member's own git never finds the index locked.
    options = ("status", "--porcelain=v2", "--branch", "--untracked-files=no")
    with contextlib.suppress(BatchdeckError):  # No git, no repository, or no answer.
        git = Command(["git", *options], {"GIT_OPTIONAL_LOCKS": "0"}, folder=folder)
        status = (await worker.run(git)).stdout  # Its start is enough, if it is too long.
        if commit := re.search(r"(?m)^# branch\.oid ([0-9a-f]{40,64})$", status):
            await db.write(_store, job_id, commit[1], bool(re.search(r"(?m)^[^#\n]", status)))


def _store(session: Session, job_id: int, commit: str, had_changes: bool) -> None:
    session.exec(
        update(Source).filter_by(job_id=job_id).values(commit=commit, had_changes=had_changes)
    )
