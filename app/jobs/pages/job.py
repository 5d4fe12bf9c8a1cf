"""One job's page."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from sqlmodel import Session

from app.clusters.profiles import Profiles, Sites
from app.db import now
from app.errors import BatchdeckError
from app.jobs import again, records, reruns, tails, tasks
from app.jobs.diagnosis import lines_of
from app.jobs.efficiency import Efficiency
from app.jobs.following import Tracking
from app.jobs.output import JobOutput, TaskView
from app.jobs.pages.logs import Task
from app.schedulers.reports import FAILED_STATES, State
from app.web.rendering import render
from app.web.services import Db
from app.web.spreadsheets import csv_file

LAST_LINES = 12

router = APIRouter()


class JobPage:
    def __init__(
        self,
        request: Request,
        view: Task,
        db: Db,
        sites: Sites,
        output: JobOutput,
        sort: str = "task",
        state: State | None = None,
        page: Annotated[int, Query(ge=1, le=10**6)] = 1,
    ) -> None:
        self.request, self.view, self.db, self.sites, self.output = request, view, db, sites, output
        self.sort, self.state, self.page = sort, state, page

    async def table(self, part: slice) -> tasks.Table:
        return await self.db.read(tasks.table, self.view.own.job, self.state, self.sort, part)

    async def show(self, error: BatchdeckError | None = None, **typed: str) -> Response:
        view, job = self.view, self.view.own.job
        first_row = (self.page - 1) * tasks.PAGE
        is_chosen = "task" in self.request.query_params or not job.array
        return render(
            self.request,
            "jobs/job.html",
            error=error,
            typed=typed,
            job=job,
            seat=view.own.seat,
            task=view.task,
            run=view.run,
            diagnosis=(view.run and view.run.diagnosis) if is_chosen else job.diagnosis,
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
    return {
        "source": records.source_of(session, job),
        "results_saved": records.results_saved(session, job),
        "attempts": records.attempts(session, job, view.task),
        "gpu_series": run and run.gpus and records.gpu_series(session, run),
        "repair": job.diagnosis and again.offered_repair(session, profiles, view.own),
        "failed_tasks": reruns.failed_tasks(session, job) if job.array else [],
        "log_end": _log_end(session, view),
    }


def _log_end(session: Session, view: TaskView) -> list[str]:
    """For a failure that no signature explains."""
    if not (run := view.run) or run.state not in FAILED_STATES or run.diagnosis:
        return []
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
