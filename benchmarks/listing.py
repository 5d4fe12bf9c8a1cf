"""Pages over a long history and a large array, whose records are made up."""

import random
from datetime import timedelta
from types import SimpleNamespace

from sqlalchemy import insert

from app.db import now
from app.jobs import search
from app.jobs.models import Job, Run, Source
from benchmarks.timing import Figure, timed

JOBS = 100_000
TASKS = 5_000
STATES = ["completed"] * 7 + ["failed", "timeout", "cancelled"]
SWEEP = {"grid": {"LR": [f"{n / 997:.5f}" for n in range(100)], "SEED": list(map(str, range(50)))}}


def measure(member, slurm):
    with member.portal.db.writing() as session:
        array = _fill(session, member.person)
    terminal = "squeue --me; sacct -X"
    with slurm.kept_connection("alice") as run:
        baseline = "squeue and sacct, kept connection", timed(lambda: run(terminal), 10)

    def page(path):
        return timed(lambda: member.pages.get(path).raise_for_status(), 40)

    yield Figure("Job list, of 100,000", page("/jobs"), *baseline, times_faster=10)
    for work, path in {
        "The same, failed jobs, far back": f"/jobs?view=failed&before={array - JOBS // 2}",
        "The same, searched for a rare word": "/jobs?q=seed%3D77777",
        "The same, searched for a word in all": "/jobs?q=python",
        "Overview, of 100,000": "/",
        "Array of 5,000 tasks": f"/jobs/{array}",
        "The same, sorted by a parameter": f"/jobs/{array}?sort=-$LR",
        "The same, sorted by its metric": f"/jobs/{array}?sort=metric&page=20",
    }.items():
        yield Figure(work, page(path), p95_under=30)
    listed = timed(lambda: member.api.get("/jobs").raise_for_status(), 20)
    yield Figure("Job list, of 100,000, API", listed, *baseline, times_faster=10)


def _fill(session, person):
    """Returns the array's id."""
    chance, moment, first = random.Random(1), now(), 10**6
    job = Job(
        owner_id=person.id,
        cluster_id=1,
        unix_user="alice",
        name="",
        stdout="/l",
        stderr="/l",
        tracked=False,
    )
    source = Source(job_id=0, script="", handover={})
    jobs, sources = [], []
    for number in range(JOBS):
        start, state = moment - timedelta(minutes=10 * (JOBS - number)), chance.choice(STATES)
        own = {
            "id": first + number,
            "name": f"train-{number % 300}",
            "scheduler_id": str(first + number),
        }
        times = {"created_at": start, "started_at": start, "ended_at": start + timedelta(minutes=9)}
        jobs.append(job.model_dump() | own | times | {"state": state, "tasks": {state: 1}})
        script = f"#!/bin/bash\n#SBATCH --gpus=1\npython train.py --seed={number}\n"
        sources.append(source.model_dump(exclude={"id"}) | {"job_id": own["id"], "script": script})
    jobs[-1] |= {"array": f"0-{TASKS - 1}", "metric_pattern": "loss", "tasks": {"completed": TASKS}}
    sources[-1] |= {"spec": {"command": "true", "sweep": SWEEP}}
    run = Run(
        job_id=own["id"], submitted_at=start, state="completed", scheduler_state="", examined=True
    )
    runs = [
        run.model_dump(exclude={"id"}, warnings=False)
        | {
            "task": task,
            "started_at": start,
            "ended_at": moment,
            "metric": f"{chance.random():.4f}",
        }
        for task in range(TASKS)
    ]
    for table, rows in ((Job, jobs), (Source, sources), (Run, runs)):
        session.connection().execute(insert(table), rows)
    search.index(
        session,
        [(SimpleNamespace(**j), SimpleNamespace(**s)) for j, s in zip(jobs, sources, strict=True)],
    )
    return own["id"]
