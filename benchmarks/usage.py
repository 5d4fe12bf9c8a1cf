"""A year's report over a million jobs."""

import os
import sys
import time
from datetime import timedelta
from functools import partial

from app.accounts.models import Role
from app.db import now
from app.usage.calendar import Calendar
from app.usage.ledger import booking
from benchmarks.timing import Figure, timed
from tests.support.usage import HOUR, History, run, usage

JOBS = int(os.environ.get("BENCHMARK_JOBS", "1000000"))
MEMBERS = 30

# Each member has 4 projects, 2 templates and 4 kinds of GPU or none, mixed anew every day.
_JOBS = """
    WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < :jobs)
    INSERT INTO job (
        owner_id, cluster_id, unix_user, created_at, from_shell, marker, name, scheduler_id, state,
        tasks, idle_gpus, project, template_name, note, dismissed, cancel_requested, to_examine,
        tracked, may_resend, is_verbatim
    )
    SELECT person.id, :cluster, person.name,
        strftime('%Y-%m-%d %H:%M:%S.000000', 'now', -((:jobs - n) * 363.0 / :jobs + 2) || ' days'),
        1, '', 'train-' || n, n, 'COMPLETED', '{}', 0, 'project-' || (n / 30 % 4),
        nullif('template-' || (n / 120 % 2), 'template-0'), '', 0, 0, 0, 0, 0, 0
    FROM numbers CROSS JOIN person ON person.name = 'member-' || (n % :members)
"""
_RUNS = """
    INSERT INTO run (
        job_id, task, submitted_at, superseded, state, scheduler_state, started_at, ended_at,
        measured_at, account, cpus, memory, gpus, gpu_model, cpu_seconds, peak_memory, gpu_use,
        peak_is_estimate, idle_gpus, accounted, examined
    )
    SELECT id, -1, created_at, 0, iif(id % 11, 'COMPLETED', 'FAILED'), '', created_at, until, until,
        'es_lab', 4, 32768, id / 240 % 4 > 0, 'model-' || (id / 240 % 4), id % 997,
        1000 + id % 30011, id % 101 / 100.0, 0, 0, 1, 1
    FROM (
        SELECT *, strftime('%Y-%m-%d %H:%M:%S.000000', created_at,
            iif(id % 97, id * 7919 % 14400, id * 7919 % 170000) || ' seconds') AS until
        FROM job WHERE unix_user LIKE 'member-%'
    )
"""


def measure(member, slurm):
    portal = member.portal
    history, prof = History(portal, "big"), portal.add_person("prof", Role.SUPERVISOR, "big")
    members = [portal.add_person(f"member-{n}", group="big") for n in range(MEMBERS)]
    portal.stop()  # So that the filling does not contend with it for the database.
    with portal.db.writing() as session:
        values = {"jobs": JOBS, "members": MEMBERS, "cluster": history.cluster_id}
        session.connection().exec_driver_sql(_JOBS, values)
        session.connection().exec_driver_sql(_RUNS)
    began = time.monotonic()
    calendar = Calendar(portal.settings.time_zone)
    with portal.db.writing() as session:
        while booking.book(session, calendar, limit=5000) is not None:
            session.expunge_all()
    print(f"Booked {JOBS:,} jobs in {time.monotonic() - began:.0f} s", file=sys.stderr)
    for one in members:
        history.connect(one)
        for _ in range(5):
            history.add(one, run(now() - 30 * HOUR, None))
    portal.start()

    assert usage(prof, now().date() - timedelta(days=370))["total"]["jobs"] == JOBS + 5 * MEMBERS
    year = f"from={now().date() - timedelta(days=364)}"
    for work, client, path, times in [
        ("Usage page, 365 days", prof.pages, f"/usage?{year}", 30),
        ("Usage page, 30 days", prof.pages, "/usage", 30),
        ("Usage API, 365 days", prof.api, f"/usage?{year}", 30),
        ("Jobs behind a member's year", prof.pages, f"/usage/jobs?{year}&member=member-1", 5),
        ("Jobs behind the group's year", prof.pages, f"/usage/jobs?{year}&measure=gpu", 2),
    ]:
        yield Figure(work, timed(partial(_get, client, path), times), median_under=200)


def _get(client, path):
    client.get(path).raise_for_status()
