"""Finding jobs by the words in their names, scripts and notes."""

import re
from collections.abc import Sequence

from sqlalchemy import ColumnElement, column, delete, insert, or_, select, table
from sqlmodel import Session, col

from app.jobs.models import Job, Source
from app.spec.body.setting_up import without_our_own

MOST_TERMS = 20

_INDEX = table("job_search", column("rowid"), column("words"))
_INDEXING = insert(_INDEX).prefix_with("OR REPLACE")


def index(session: Session, jobs: Sequence[tuple[Job, Source]]) -> None:
    if rows := [{"rowid": job.id, "words": _words(job, source)} for job, source in jobs]:
        session.connection().execute(_INDEXING, rows)


def forget(session: Session, job_id: int) -> None:
    session.connection().execute(delete(_INDEX).where(_INDEX.c.rowid == job_id))


def matching(typed: str) -> ColumnElement[bool]:
    """Jobs that have every term, each as the start of a word, or whose id was typed."""
    terms = [" ".join(re.findall(r"[^\W_]+", term)) for term in typed.split()]
    query = " ".join(f'"{term}"*' for term in terms[:MOST_TERMS] if term) or '""'
    found = col(Job.id).in_(select(_INDEX.c.rowid).where(_INDEX.c.words.match(query)))
    is_id = re.fullmatch(r"\s*([0-9]+)(_[0-9]+)?\s*", typed)
    return or_(found, col(Job.scheduler_id) == is_id[1]) if is_id else found


def _words(job: Job, source: Source) -> str:
    given = [*source.handover.get("options", ()), *source.handover.get("arguments", ())]
    line = (job.trail or {}).get("line") or ""
    return "\n".join([job.name, job.note, line, *given, without_our_own(source.script)])
