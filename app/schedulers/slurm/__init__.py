"""Slurm."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from app.remote.commands import Command, Result
from app.schedulers.base import Batch, CommandLine, Imported, LogOwner, Plan, Query, Scheduler
from app.schedulers.reports import Accepted, Estimate, Refused, Report
from app.schedulers.slurm import (
    command_lines,
    directives,
    importing,
    log_paths,
    plan,
    replies,
    submissions,
    survey,
)
from app.schedulers.slurm.replies import query_command
from app.spec.body.dialect import Dialect
from app.spec.findings import Finding
from app.spec.job import JobSpec
from app.spec.resources import Resources
from app.spec.site import Target


def _sacct(target: Target, fields: Sequence[str], *selection: str) -> Query[list[Report]]:
    command = query_command(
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

    def dialect(self, spec: JobSpec) -> Dialect:
        run_id = (
            "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID" if spec.task_range else "$SLURM_JOB_ID"
        )
        # Some versions of srun do not inherit the job's CPUs per task.
        srun = "srun --kill-on-bad-exit" + (f" --cpus-per-task={spec.cpus}" if spec.cpus else "")
        return Dialect(
            run_id=run_id,
            allocation='scontrol show job "$SLURM_JOB_ID"',
            task_variable="SLURM_ARRAY_TASK_ID",
            restarts="SLURM_RESTART_COUNT",
            on_each_task=srun,
            on_each_node=f'{srun} --ntasks="$SLURM_JOB_NUM_NODES" --ntasks-per-node=1',
            cancel=f'scancel "{run_id}"',
            signal_tasks=f'scancel --quiet --signal="$1" "{run_id}"',
            requeue=f'scontrol requeue "{run_id}"',
        )

    def overrides(self, asked: Resources, script: str, target: Target) -> list[str]:
        return directives.overrides(asked, importing.read(script, target).spec, script, target)

    def plan(self, batch: Batch, target: Target) -> Plan:
        return plan.read(batch, target)

    def import_script(self, script: str, target: Target, overrides: Sequence[str] = ()) -> Imported:
        return importing.read(script, target, overrides)

    def read_command_line(self, text: str) -> CommandLine | None:
        return command_lines.read(text)

    def survey(self, target: Target, *, thorough: bool) -> list[Query[dict[str, Any]]]:
        return survey.load(target) + (survey.settings(target) if thorough else [])

    def trial(self, batch: Batch, target: Target) -> Command:
        command = submissions.command(batch, ["--test-only"])
        return replace(command, env={"SLURM_TIME_FORMAT": "%s"}, timeout=20)

    def read_trial(self, result: Result) -> Estimate | Refused | None:
        return submissions.read_trial(result)

    def log_path(self, pattern: str, owner: LogOwner) -> str | None:
        return log_paths.fill(pattern, owner)

    def submit(self, batch: Batch, path: str, marker: str, target: Target) -> Command:
        # The marker is on the command line, where accounting keeps it too.
        ours = ["--parsable", f"--comment={replies.MARKER_PREFIX}{marker}"]
        return submissions.command(batch, [*ours, path, *batch.arguments])

    def read_submission(self, result: Result) -> Accepted | Refused | None:
        return submissions.read(result)

    def queue(self, target: Target) -> Query[list[Report]]:
        columns = ",".join(f"{name}:0{replies.SEPARATOR}" for name in replies.SQUEUE_FIELDS)
        command = query_command(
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

    def keeps_no_history(self, complaint: str) -> bool:
        # Before 21.08, sacct has no SubmitLine.
        return "accounting storage is disabled" in complaint or "Invalid field" in complaint

    def cancel(self, target: Target, scheduler_id: str, *, gently: bool) -> list[Command]:
        if not re.fullmatch(r"[1-9][0-9]*", scheduler_id):
            raise ValueError(f"{scheduler_id!r} is not a job id")
        if not gently:
            return [query_command("scancel", scheduler_id)]
        return [
            query_command("scancel", "--state=PENDING", scheduler_id),
            query_command("scancel", "--state=RUNNING", "--batch", "--signal=USR2", scheduler_id),
        ]
