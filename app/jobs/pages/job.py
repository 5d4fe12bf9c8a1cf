"""One job's page."""

import asyncio
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from sqlmodel import Session

from app.clusters.profiles import Profiles, Sites
from app.db import now
from app.errors import BatchdeckError
from app.files import of_jobs
from app.jobs import again, records, reruns, tails, tasks
from app.jobs.diagnosis import lines_of
from app.jobs.efficiency import Efficiency
from app.jobs.following import Tracking
from app.jobs.models import Run
from app.jobs.output import JobOutput, OwnTask, TaskView
from app.schedulers.reports import State
from app.web.rendering import render
from app.web.services import Db
from app.web.spreadsheets import csv_file

LAST_LINES = 12

router = APIRouter()


@dataclass
class JobPage:
    request: Request
    view: OwnTask
    db: Db
    sites: Sites
    output: JobOutput
    sort: str = "task"
    state: State | None = None
    page: Annotated[int, Query(ge=1, le=10**6)] = 1

    async def table(self, part: slice) -> tasks.Table:
        own = self.view.own
        return await self.db.read(tasks.table, self.sites, own, self.state, self.sort, part)

    async def show(self, error: BatchdeckError | None = None, **typed: str) -> Response:
        view, job = self.view, self.view.own.job
        scheduler = self.sites.scheduler(view.own.seat.cluster)
        first_row = (self.page - 1) * tasks.PAGE
        return render(
            self.request,
            "jobs/job.html",
            error=error,
            typed=typed,
            job=job,
            seat=view.own.seat,
            task=view.task,
            task_state=view.state,
            run=view.run,
            can_enter=not scheduler.no_entrance,
            partition_word=scheduler.partition_word,
            why_it_waits=view.own.why_it_waits(self.sites),
            efficiency=view.run and Efficiency.of(view.run),
            logs={stream: self.output.path(view, stream) for stream in view.streams},
            table=await self.table(slice(first_row, first_row + tasks.PAGE)) if job.array else None,
            sort=self.sort,
            first_row=first_row,
            rows_per_page=tasks.PAGE,
            now=now(),
            **await self.db.read(_details, self.sites, view),
        )


Page = Annotated[JobPage, Depends()]


def _details(session: Session, profiles: Profiles, view: TaskView) -> dict[str, Any]:
    job, run = view.own.job, view.run
    causes = reruns.causes(session, job) if job.failed_tasks or job.diagnosis else []
    # The page explains the task that it shows, or else the commonest failure.
    cause = next((one for one in causes if view.task in one.tasks), causes[0] if causes else None)
    if cause and view.task not in cause.tasks:
        explained = records.latest_run(session, job, cause.tasks[0])
    else:
        explained = run if cause or job.state is State.CANCELLED else None
    source = records.source_of(session, job)
    return {
        "source": source,
        "storage": of_jobs.storage_of(profiles, view, source),
        "results_saved": records.results_saved(session, job),
        "attempts": records.attempts(session, job, view.task),
        "gpu_series": run and run.gpus and records.gpu_series(session, run),
        "explained": explained,
        "cause": cause,
        "causes": causes,
        "repair": cause and again.offered_repair(session, profiles, view.own, cause.tasks[0]),
        "log_end": _log_end(session, explained) if explained and not explained.diagnosis else [],
    }


def _log_end(session: Session, run: Run) -> list[str]:
    kept = (tails.kept(session, run, stream) for stream in ("stderr", "stdout"))
    ends = (lines_of(tail.data[-8192:].decode(errors="replace")) for tail in kept if tail)
    return next(filter(None, ends), [])[-LAST_LINES:]


@router.get("/jobs/{job_id}")
async def show(page: Page, tracking: Tracking) -> Response:
    tracking.view(page.view.own)
    return await page.show()


@router.get("/jobs/{job_id}/tasks.csv")
async def export_tasks(page: Page) -> Response:
    table = await page.table(slice(None))
    return csv_file(f"job-{page.view.own.job.id}-tasks", await asyncio.to_thread(table.to_csv))
