"""Two jobs side by side."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlmodel import Session

from app.accounts.models import Person
from app.jobs import records
from app.jobs.efficiency import Efficiency
from app.jobs.models import NO_TASK, Job, Run, Source
from app.spec.arrays import parse_tasks


@dataclass(frozen=True)
class Side:
    job: Job
    cluster: str
    source: Source
    run: Run | None  # Of an array, its first task's.

    @property
    def efficiency(self) -> Efficiency | None:
        return Efficiency.of(self.run) if self.run else None


def sides(session: Session, person: Person, job_ids: Sequence[int]) -> list[Side]:
    """The older one first."""
    found = [
        Side(
            own.job,
            own.seat.cluster.name,
            records.source_of(session, own.job),
            records.latest_run(session, own.job, (parse_tasks(own.job.array) or [NO_TASK])[0]),
        )
        for own in records.own_jobs(session, person, job_ids)
    ]
    return sorted(found, key=lambda side: side.job.created_at)
