"""How much of one account is followed at once. Each round holds all of it in memory."""

from collections import Counter
from dataclasses import dataclass, field

from sqlmodel import Session, col, func, select

from app.clusters.models import Connection
from app.jobs.models import Job, Run

MOST_JOBS = 10_000
MOST_TASKS = 150_000  # The largest array, and some.
MOST_WITH_AN_ID = 2  # One that was lost, and one that has its id now. Both take in its reports.

CROWDED = (
    f"has over {MOST_JOBS:,} jobs or {MOST_TASKS:,} tasks under way. "
    "Some are missing or out of date here until there is room for them."
)


@dataclass
class Room:
    followed: list[int] = field(default_factory=list)  # The ids of the jobs that were in it.
    outgrown: list[int] = field(default_factory=list)  # And of those that will never fit again.
    jobs: int = 0
    tasks: int = 0
    was_short: bool = False

    @classmethod
    def of(cls, session: Session, connection: Connection) -> Room:
        """Submissions under way come first, then the portal's own jobs, and the oldest."""
        runs = select(func.count()).where(Run.job_id == Job.id).scalar_subquery()
        tracked = select(Job.id, Job.scheduler_id, Job.tasks, runs)
        # SQLite uses the index only for a comparison.
        tracked = tracked.where(col(Job.tracked) == True)  # noqa: E712
        order = col(Job.scheduler_id).is_not(None), col(Job.from_shell), col(Job.id)
        query = tracked.where(*Job.under(connection)).order_by(*order).limit(MOST_JOBS + 1)
        room, namesakes = cls(), Counter[str | None]()
        for job_id, scheduler_id, tasks, run_count in session.exec(query):
            namesakes[scheduler_id] += 1
            if scheduler_id and namesakes[scheduler_id] > MOST_WITH_AN_ID:
                continue
            if (size := max(sum(tasks.values()), run_count)) > MOST_TASKS:
                room.outgrown.append(job_id)
            elif room.take(size):
                room.followed.append(job_id)
        return room

    def take(self, tasks: int) -> bool:
        """For one more job, if it fits. Each further attempt counts as a task."""
        if self.jobs >= MOST_JOBS or self.tasks + tasks > MOST_TASKS:
            self.was_short = True
            return False
        self.jobs += 1
        self.tasks += tasks
        return True
