"""The labels by which members sort their jobs into projects, for usage reports."""

from collections.abc import Sequence

from sqlmodel import Session

from app.accounts.models import Person
from app.errors import Invalid
from app.jobs import records
from app.spec.job import LONGEST_PROJECT


def label(session: Session, person: Person, job_ids: Sequence[int], project: str) -> None:
    """An empty label takes the jobs out of their projects."""
    jobs = records.own_jobs(session, person, job_ids)
    project = project.strip()
    if len(project) > LONGEST_PROJECT or not project.isprintable():
        message = f"A project's name is one line of at most {LONGEST_PROJECT} characters."
        raise Invalid(message, field="project")
    for own in jobs:
        own.job.project = project or None
