"""Slurm."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

from app.remote.commands import Command, Result
from app.schedulers.base import LogOwner, Plan, Query, Scheduler
from app.schedulers.reports import Accepted, Refused, Report
from app.schedulers.slurm import directives, log_paths, options, plan, replies, submissions
from app.spec.findings import Finding
from app.spec.job import JobSpec
from app.spec.site import Target

# Login variables that would filter or reshape the answers.
_QUERY_SETTINGS = r"(SQUEUE|SACCT|SCANCEL|SINFO)_.*|SLURM_CLUSTERS"


def _command(*argv: str) -> Command:
    # Times as seconds, since they carry no zone; task ranges whole.
    env = {"SLURM_TIME_FORMAT": "%s", "SLURM_BITSTR_LEN": "0"}
    return Command(argv, env=env, unset=_QUERY_SETTINGS)


def _sacct(target: Target, fields: Sequence[str], *selection: str) -> Query[list[Report]]:
    command = _command(
        "sacct",
        f"--user={target.user}",
        "--allocations",
        "--duplicates",
        "--noheader",
        "--parsable",
        f"--delimiter={replies.SEPARATOR}",
        f"--format={','.join(fields)}",
        *selection,
    )
    return Query(command, lambda text: replies.read_sacct(text, fields))


class Slurm(Scheduler):
    title = "Slurm"

    def check(self, spec: JobSpec, target: Target) -> list[Finding]:
        return directives.check(spec, target)

    def directives(self, spec: JobSpec, target: Target) -> list[str]:
        return directives.write(spec, target)

    def run_id(self, spec: JobSpec) -> str:
        return "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID" if spec.array else "$SLURM_JOB_ID"

    def plan(self, script: str, target: Target) -> Plan:
        return plan.read(script, target)

    def log_path(self, pattern: str, owner: LogOwner) -> str | None:
        return log_paths.fill(pattern, owner)

    def submit(self, script: str, path: str, marker: str, target: Target) -> Command:
        # The marker is on the command line, where accounting keeps it too.
        return Command(
            ["sbatch", "--parsable", f"--comment={replies.MARKER_PREFIX}{marker}", path],
            unset=submissions.overriding_variables(options.read_script(script)),
            limit=65536,
        )

    def read_submission(self, result: Result) -> Accepted | Refused | None:
        return submissions.read(result)

    def queue(self, target: Target) -> Query[list[Report]]:
        columns = ",".join(f"{name}:0{replies.SEPARATOR}" for name in replies.SQUEUE_FIELDS)
        command = _command(
            "squeue",
            f"--user={target.user}",
            "--all",
            "--states=all",
            "--noheader",
            f"--Format={columns}",
        )
        return Query(command, replies.read_squeue)

    def history(self, target: Target, ids: Sequence[str]) -> Query[list[Report]]:
        return _sacct(target, replies.SACCT_FIELDS, f"--jobs={','.join(ids)}")

    def recent(self, target: Target, since: datetime) -> Query[list[Report]]:
        # A relative time, because sacct reads an absolute one in the cluster's zone.
        minutes = int((datetime.now(UTC) - since).total_seconds() / 60) + 5
        fields = (*replies.SACCT_FIELDS, "SubmitLine")
        return _sacct(target, fields, f"--starttime=now-{minutes}minutes")

    def cancel(self, target: Target, scheduler_id: str) -> Command:
        if not re.fullmatch(r"[1-9][0-9]*", scheduler_id):
            raise ValueError(f"{scheduler_id!r} is not a job id")
        return _command("scancel", scheduler_id)
