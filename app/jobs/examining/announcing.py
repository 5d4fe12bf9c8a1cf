"""Telling a member of their job's start, end and idle GPUs: once each, also for an array."""

from datetime import datetime

from sqlmodel import Session, func, select

from app.jobs.gpu_use import IDLE_AFTER
from app.jobs.models import Job, Run
from app.notifications import outbox
from app.notifications.outbox import Event
from app.schedulers.reports import FAILED_STATES, State
from app.web.rendering import span

_ENDS = {
    State.COMPLETED: "completed",
    State.FAILED: "failed",
    State.TIMEOUT: "reached its time limit",
    State.OUT_OF_MEMORY: "ran out of memory",
    State.CANCELLED: "was cancelled",
}


def announce(session: Session, job: Job, cluster: str, connected_at: datetime) -> None:
    def post(event: Event, key: str, title: str, *sentences: str) -> None:
        where = f"Job {job.scheduler_id} on {cluster}." if job.scheduler_id else ""
        body = " ".join(filter(None, [*sentences, where]))
        path = f"/jobs/{job.id}"
        outbox.post(session, job.owner_id, event, key=path + key, title=title, body=body, path=path)

    is_interactive = (job.trail or {}).get("is_batch") is False
    if job.idle_gpus:
        title = f"{job.name} leaves {job.idle_gpus} GPU{'s' * (job.idle_gpus > 1)} idle"
        post(Event.IDLE_GPU, "/idle", title, f"No work for {span(IDLE_AFTER)} or more.")
    was_left = job.session_kind and job.state is State.COMPLETED
    if is_interactive or was_left or job.cancel_requested:
        return  # The member was there.
    if job.pipeline_id:
        return  # The pipeline speaks for its steps.
    if job.ended_before(connected_at):
        return
    if job.state.final:
        failed = job.state in FAILED_STATES or (job.state is State.COMPLETED and job.diagnosis)
        event = Event.FAILURE if failed else Event.END
        requeues = session.exec(select(func.count()).where(Run.job_id == job.id, Run.superseded))
        post(event, f"/end/{requeues.one()}", f"{job.name} {_ENDS[job.state]}", *_outcome(job))
    elif job.state is State.UNKNOWN:
        post(Event.FAILURE, "/lost", f"It is not known what became of {job.name}", job.reason or "")
    elif job.started_at and (not job.from_shell or job.started_at >= connected_at):
        post(Event.START, "/start", f"{job.name} has started")


def _outcome(job: Job) -> list[str]:
    sentences = []
    if job.array:
        ends = ((count, _ENDS[State(state)]) for state, count in job.tasks.items())
        counts = (f"{n} {end.replace('was', 'were') if n > 1 else end}" for n, end in ends)
        sentences.append(f"Of its tasks, {', '.join(counts)}.")
    if job.diagnosis:
        sentences.append(f"{job.diagnosis['title']}.")
    elif not job.scheduler_id:
        sentences.append(job.reason or "")
    if job.started_at and job.ended_at:
        sentences.append(f"It ran for {span((job.ended_at - job.started_at).total_seconds())}.")
    return sentences
