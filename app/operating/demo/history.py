"""Sample jobs, the same every time, stored as tracking and examining would have left them."""

import math
import random
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from sqlmodel import Session

from app.accounts.models import Person
from app.clusters.models import Cluster
from app.clusters.profiles import Profiles
from app.db import now
from app.jobs import search
from app.jobs.drafts import Origin
from app.jobs.examining import readings
from app.jobs.gpu_use import Series
from app.jobs.models import Job, Run, Source
from app.operating.demo.samples import Ending, Work, samples
from app.remote.client import Chunk
from app.schedulers.reports import FAILED_STATES, State
from app.spec.job import JobSpec
from app.spec.site import Target

FIRST_ID = 4_100_000
UNSAVED = 0  # Jobs get their ids all at once, which is far quicker.
WITH_LOGS = timedelta(days=10)  # Older jobs have one only if they failed, for a quick start.
MOST_RECENT = 0.03  # The share of jobs from the last day, so that some are running.


def home_of(person: Person) -> str:
    return f"/home/{person.name}"


def fill(
    session: Session,
    profiles: Profiles,
    cluster: Cluster,
    members: Sequence[Person],
    count: int,
    days: int,
    origins: Mapping[str, Origin],
) -> None:
    """The first members have the most jobs. `origins` are the templates of kinds of work."""
    chance, kinds = random.Random(1), samples().work
    ages = [chance.uniform(0, 1 if chance.random() < MOST_RECENT else days) for _ in range(count)]
    made = []
    for number, age in enumerate(sorted(ages, reverse=True)):
        member = chance.choice(members[: chance.randint(1, len(members) + 2)])
        (kind,) = chance.choices(list(kinds), [work.weight for work in kinds.values()])
        work, spec = kinds[kind], _spec_of(kinds[kind])
        run, ending = _run(chance, work, spec, now() - timedelta(days=age))
        job = _job(cluster, member, spec, run, str(FIRST_ID + 137 * number))
        job.project = chance.choice([None, *samples().projects * 3])
        job.sqlmodel_update(origins[kind].columns() if kind in origins else {})
        target = Target(profiles.named(cluster.profile), member.name, home_of(member))
        script = profiles.scheduler(cluster).write_script(spec, target)
        handover = {"folder": spec.workdir}
        source = Source(job_id=UNSAVED, script=script, spec=spec.stored(), handover=handover)
        made.append((job, source, run, ending))

    session.add_all(job for job, *_ in made)
    session.flush()
    for job, source, run, _ in made:
        source.job_id = run.job_id = job.id
        session.add_all([source, run])
    session.flush()
    search.index(session, [(job, source) for job, source, *_ in made])
    for job, _, run, ending in made:
        if run.state in FAILED_STATES or now() - job.created_at < WITH_LOGS:
            readings.store(session, job.id, [_reading(chance, job, run, ending)])


def _spec_of(work: Work) -> JobSpec:
    assert work.content.spec
    values = {parameter.name: parameter.initial for parameter in work.content.parameters}
    return work.content.spec.model_copy(update={"env": values})


def _run(
    chance: random.Random, work: Work, spec: JobSpec, submitted: datetime
) -> tuple[Run, Ending | None]:
    limit, cpus, memory = spec.time or 0, spec.cpus or 1, spec.memory or 0
    run = Run(
        job_id=UNSAVED,
        state=State.PENDING,
        scheduler_state="",
        submitted_at=submitted,
        time_limit=limit,
        partition="gpu" if spec.gpus else "cpu",
        account="sample_lab",
        cpus=cpus,
        memory=memory,
        gpus=spec.gpus_on_a_node,
        gpu_model=spec.gpus.model if spec.gpus else None,
    )
    start = submitted + timedelta(minutes=chance.expovariate(1 / (10 + 40 * spec.gpus_on_a_node)))
    if start > now():
        return run.sqlmodel_update({"reason": "Priority"}), None

    endings = [one for one in samples().endings if spec.gpus or not one.needs_gpu]
    (ending,) = chance.choices(endings, [one.weight for one in endings])
    seconds = min(work.hours * 3600 * chance.lognormvariate(0, 0.5), 0.95 * limit)
    if ending.state is not State.COMPLETED:
        seconds = limit if ending.state is State.TIMEOUT else seconds * chance.random()
    end = start + timedelta(seconds=seconds)

    def about(share: float) -> float:
        return min(share * chance.uniform(0.75, 1.2), 0.99)

    run.state, run.started_at = State.RUNNING, start
    run.nodes, run.node_count = f"node-{chance.randint(1, 54):02}", 1
    run.measured_at = min(end, now())
    run.cpu_seconds = about(work.cpu_use) * cpus * (run.measured_at - start).total_seconds()
    run.peak_memory = int(about(work.memory_use) * memory)
    run.gpu_use = about(work.gpu_use) if spec.gpus else None
    if end > now():
        return run, None
    run.state, run.exit_code, run.ended_at = ending.state, ending.exit_code, end
    run.accounted = run.examined = True
    if ending.state is State.OUT_OF_MEMORY:
        run.peak_memory = memory
    return run, ending


def _job(cluster: Cluster, member: Person, spec: JobSpec, run: Run, scheduler_id: str) -> Job:
    log = f"{home_of(member)}/.batchdeck/logs/{spec.title}-%j.out"
    summed_up = {"state", "reason", "exit_code", "submitted_at", "started_at", "ended_at"}
    return Job(
        owner_id=member.id,
        cluster_id=cluster.id,
        unix_user=member.name,
        name=spec.title,
        scheduler_id=scheduler_id,
        created_at=run.submitted_at,
        stdout=log,
        stderr=log,
        tasks={run.state: 1},
        tracked=not run.is_over,
        cancel_requested=run.state is State.CANCELLED,
        **run.model_dump(include=summed_up),
    )


def _reading(chance: random.Random, job: Job, run: Run, ending: Ending | None) -> readings.Reading:
    reading = readings.Reading(run)
    if run.gpu_use and now() - job.created_at < WITH_LOGS:
        reading.samples = (0, _gpu_samples(chance, run.gpus or 1, run.gpu_use, run.seconds or 0))
    if ending:
        steps = [f"step {100 * n:>4}  loss {2.3 * math.exp(-n / 6):.4f}" for n in range(1, 13)]
        text = "\n".join(["This is a sample log.", *steps, ending.log, ""]).encode()
        reading.logs = {"stdout": Chunk(0, text, len(text))}
        reading.diagnose(job)
    return reading


def _gpu_samples(chance: random.Random, cards: int, use: float, seconds: float) -> Series:
    start, step = int(now().timestamp()), max(int(seconds / 40), 1)
    capacity = 1024 * (80 if cards > 2 else 24)
    lines = [
        f"{start + at}, {card}, {100 * use * chance.uniform(0.9, 1.1):.0f}, "
        f"{0.9 * capacity * use:.0f}, {capacity}"
        for at in range(0, int(seconds), step)
        for card in range(cards)
    ]
    (series := Series(step=step)).read("\n".join(lines), start)
    return series
