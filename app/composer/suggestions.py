"""Memory and time for a job, from what its earlier runs needed."""

import math
from collections.abc import Iterator, Sequence

from sqlmodel import Session, col, func, select

from app.accounts.models import Person
from app.jobs.diagnosis.signatures import signatures
from app.jobs.efficiency import as_asked, has_telling_peak, is_telling
from app.jobs.models import Job, Run, Source
from app.library import track_record
from app.schedulers.reports import State
from app.spec.findings import Finding, info, use, warning
from app.spec.quantities import (
    HOUR,
    MINUTE,
    duration_in_words,
    format_duration,
    format_size,
    size_in_words,
)
from app.spec.resources import Resources
from app.web.rendering import span

EARLIER_JOBS = 10
HEADROOM = 1.5
WORTH_SAYING = 0.75  # Of what is asked for now.


def earlier_runs(session: Session, person: Person, job_id: int) -> list[Run]:
    """The most demanding runs of that job, and of the latest with its name on its cluster."""
    job = session.get(Job, job_id)
    if not job or job.owner_id != person.id:
        return []
    alike = select(Job.id).filter_by(owner_id=person.id, name=job.name, cluster_id=job.cluster_id)
    ids = session.exec(alike.order_by(col(Job.created_at).desc()).limit(EARLIER_JOBS)).all()
    return most_demanding(session, [job.id, *ids])


def template_runs(session: Session, template_id: int, cluster_id: int) -> list[Run]:
    """The most demanding among a template's latest jobs on that cluster, whoever ran them."""
    ids = track_record.recent_jobs(session, template_id, cluster_id, EARLIER_JOBS)
    return most_demanding(session, ids)


def most_demanding(session: Session, job_ids: Sequence[int]) -> list[Run]:
    """Test runs are cut down, so they say nothing of what the full job needs."""
    in_full = select(Source.job_id).where(col(Source.job_id).in_(job_ids), Source.is_full_job())
    runs = select(Run).where(col(Run.job_id).in_(in_full))
    completed = runs.where(Run.state == State.COMPLETED)
    seconds = func.julianday(Run.ended_at) - func.julianday(Run.started_at)
    cause = col(Run.diagnosis)["cause"].as_string()
    killed = (col(Run.state) == State.OUT_OF_MEMORY) | cause.in_(_memory_causes())
    queries = (
        completed.order_by(col(Run.peak_memory).desc()),
        completed.order_by(seconds.desc()),
        runs.where(killed).order_by(col(Run.memory).desc()),
        runs.where(Run.state == State.TIMEOUT).order_by(col(Run.time_limit).desc()),
    )
    return [run for query in queries for run in session.exec(query.limit(1))]


def suggest(runs: Sequence[Run], asked: Resources, prefix: str = "") -> list[Finding]:
    """`prefix` comes before the names of the fields."""
    return [
        *_memory(runs, asked, f"{prefix}memory"),
        *_time(runs, asked.time, f"{prefix}time"),
    ]


def _memory(runs: Sequence[Run], request: Resources, field: str) -> Iterator[Finding]:
    asked = request.memory
    # The sampled peak misses spikes, so after one run has been killed no figure is trusted.
    if killed := [as_asked(run.memory, run, request) for run in runs if _ran_out_of_memory(run)]:
        if asked and asked <= max(killed):
            message = f"An earlier run ran out of memory with {size_in_words(max(killed))}."
            yield warning(message, field, use(field, format_size(2 * max(killed))))
        return
    peaks = [as_asked(run.peak_memory, run, request) for run in runs if has_telling_peak(run)]
    if peak := max(peaks, default=0):
        size = math.ceil(peak * HEADROOM / 1024) * 1024
        if not asked or asked < peak * 1.1 or size < asked * WORTH_SAYING:
            message = f"Earlier runs used up to {size_in_words(peak)}."
            yield info(message, field, use(field, format_size(size)))


def _time(runs: Sequence[Run], asked: int | None, field: str) -> Iterator[Finding]:
    if cut := [run.time_limit or 0 for run in runs if run.state is State.TIMEOUT]:
        if asked and asked <= max(cut):
            message = f"An earlier run did not finish in {duration_in_words(max(cut))}."
            yield warning(message, field, use(field, format_duration(2 * max(cut))))
        return
    if longest := max((run.seconds or 0 for run in runs if is_telling(run)), default=0):
        unit = HOUR if longest > 2 * HOUR else 15 * MINUTE
        time = math.ceil(longest * HEADROOM / unit) * unit
        if not asked or asked < longest * 1.1 or time < asked * WORTH_SAYING:
            message = f"Earlier runs took up to {span(longest)}."
            yield info(message, field, use(field, format_duration(time)))


def _ran_out_of_memory(run: Run) -> bool:
    cause = (run.diagnosis or {}).get("cause")
    return run.state is State.OUT_OF_MEMORY or cause in _memory_causes()


def _memory_causes() -> list[str]:
    return [name for name, signature in signatures().items() if signature.repair == "more_memory"]
