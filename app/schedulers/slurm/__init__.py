"""Slurm."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from app.remote.commands import Command, Result
from app.schedulers.base import (
    Batch,
    CommandLine,
    Entrance,
    Imported,
    LogOwner,
    Plan,
    Query,
    Scheduler,
    Selection,
    Vocabulary,
)
from app.schedulers.dependencies import Dependency
from app.schedulers.reports import MARKER_PREFIX, Accepted, Estimate, Refused, Report, Trail, Usage
from app.schedulers.slurm import (
    command_lines,
    directives,
    importing,
    log_paths,
    measurements,
    plan,
    reasons,
    replies,
    submissions,
    survey,
    trails,
    waiting,
)
from app.schedulers.slurm.replies import query_command
from app.spec.body.dialect import Dialect
from app.spec.findings import Finding
from app.spec.job import JobSpec
from app.spec.resources import Resources
from app.spec.site import Target
from app.spec.values import LONGEST_SCRIPT

# What a command that was written for LSF may ask for.
_BORROWED = {
    "LSB_JOBINDEX": "${SLURM_ARRAY_TASK_ID:-0}",
    "LSB_JOBINDEX_END": "$SLURM_ARRAY_TASK_MAX",
    "LSB_JOBID": "${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}",
    "LSB_JOBNAME": "$SLURM_JOB_NAME",
    "LSB_DJOB_NUMPROC": "$((${SLURM_NTASKS:-1} * ${SLURM_CPUS_PER_TASK:-1}))",
    "LS_SUBCWD": "$SLURM_SUBMIT_DIR",
}


def _sacct(target: Target, *selection: str) -> Query[list[Report]]:
    knows_submit_line = (target.inventory.version or (99, 0)) >= (21, 8)
    fields = replies.SACCT_FIELDS if knows_submit_line else replies.SACCT_FIELDS[:-1]
    return _accounting(fields, f"--user={target.user}", *selection)


def _accounting(fields: Sequence[str], *selection: str) -> Query[list[Report]]:
    command = query_command(
        "sacct",
        "--duplicates",
        "--noheader",
        "--parsable",
        f"--delimiter={replies.SEPARATOR}",
        f"--format={','.join(fields)}",
        *selection,
    )
    return Query(command, lambda text: replies.read_sacct(text, fields))


def _ago(moment: datetime | None) -> str:
    """A relative time, because sacct reads an absolute one in the cluster's zone."""
    seconds = int((datetime.now(UTC) - moment).total_seconds()) if moment else 0
    return f"now-{seconds}" if seconds > 0 else "now"


def _ids(jobs: Sequence[Selection]) -> list[str]:
    if not jobs:
        raise ValueError("With a filter and no id, scancel would take every job")
    return [f"{job.scheduler_id}_[{job.tasks}]" if job.tasks else job.scheduler_id for job in jobs]


class Slurm(Scheduler):
    title = "Slurm"
    vocabulary = Vocabulary(
        directive="#SBATCH",
        submit_command="sbatch",
        example_option="--nice=100",
        hold_option="--hold",
        task_variable="SLURM_ARRAY_TASK_ID",
        log_options=("--output=", "--error="),
        task_in_log="%A_%a",
        first_task=0,
        own_words=r"SLURM_\w+|srun|sbatch|scontrol|scancel",
    )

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
            borrowed=_BORROWED,
        )

    def overrides(self, asked: Resources, script: str, target: Target) -> list[str]:
        own = importing.read(script, target, asked.directives).spec
        return directives.overrides(asked, own, script, target)

    def plan(self, batch: Batch, target: Target) -> Plan:
        return plan.read(batch, target)

    def import_script(self, script: str, target: Target, overrides: Sequence[str] = ()) -> Imported:
        return importing.read(script, target, overrides)

    def read_command_line(self, text: str) -> CommandLine | None:
        return command_lines.read(text)

    def survey(self, target: Target, *, thorough: bool) -> list[Query[dict[str, Any]]]:
        return survey.load() + (survey.settings(target) if thorough else [])

    def trial(self, batch: Batch, target: Target) -> Command:
        command = submissions.command(batch, ["--test-only"])
        return replace(command, env={"SLURM_TIME_FORMAT": "%s"}, timeout=20)

    def read_trial(self, result: Result) -> Estimate | Refused | None:
        return submissions.read_trial(result)

    def log_path(self, pattern: str, owner: LogOwner) -> str | None:
        return log_paths.fill(pattern, owner)

    def dependency_options(self, batch: Batch, dependencies: Sequence[Dependency]) -> list[str]:
        return waiting.options(batch, dependencies)

    def submit(self, batch: Batch, path: str, marker: str, target: Target) -> Command:
        # The marker is on the command line, where accounting keeps it too.
        ours = ["--parsable", f"--comment={MARKER_PREFIX}{marker}"]
        sbatch = submissions.command(batch, [*ours, path, *batch.arguments])
        return waiting.guarded(sbatch, batch.parents)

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
        return _sacct(target, f"--jobs={','.join(ids)}")

    def between(
        self, target: Target, since: datetime, until: datetime | None = None
    ) -> Query[list[Report]]:
        return _sacct(target, f"--starttime={_ago(since)}", f"--endtime={_ago(until)}")

    def charged_to(
        self, accounts: Sequence[str], since: datetime, until: datetime, ids: Sequence[str] = ()
    ) -> Query[list[Report]]:
        return _accounting(
            (*replies.SACCT_FIELDS[:-1], "User"),  # Colleagues' submit lines are not ours to read.
            "--allusers",
            f"--accounts={','.join(accounts)}",
            f"--starttime={_ago(since)}",
            f"--endtime={_ago(until)}",
            *([f"--jobs={','.join(ids)}"] if ids else []),
        )

    def keeps_no_history(self, complaint: str) -> bool:
        return "accounting storage is disabled" in complaint

    def usage(self, target: Target, own_ids: Sequence[str]) -> Query[dict[str, Usage]]:
        fields, ids = ",".join(measurements.SSTAT_FIELDS), ",".join(own_ids)
        command = query_command("sstat", "--allsteps", "-nP", f"--format={fields}", f"--jobs={ids}")
        return Query(command, measurements.read_sstat)

    def explain(self, reason: str) -> str:
        return reasons.explain(reason)

    def never_starts(self, reason: str) -> bool:
        return reasons.never_starts(reason)

    def retrace(self, trail: Trail) -> CommandLine:
        return trails.retrace(trail)

    def script(self, target: Target, scheduler_id: str) -> Command:
        command = query_command("scontrol", "write", "batch_script", scheduler_id, "-")
        return replace(command, limit=LONGEST_SCRIPT)

    def cancel(self, target: Target, jobs: Sequence[Selection], *, gently: bool) -> list[Command]:
        if not gently:
            return [query_command("scancel", *_ids(jobs))]
        return [
            query_command("scancel", "--state=PENDING", *_ids(jobs)),
            query_command("scancel", "--state=RUNNING", "--batch", "--signal=USR2", *_ids(jobs)),
        ]

    def hold(self, target: Target, jobs: Sequence[Selection], *, release: bool) -> list[Command]:
        return [query_command("scontrol", "release" if release else "hold", ",".join(_ids(jobs)))]

    def first_node(self, nodes: str | None) -> str | None:
        return log_paths.first_node(nodes)

    def entrance(self, own_id: str, nodes: str | None, *, terminal: bool) -> Entrance:
        # Without --overlap, the step would wait for the CPUs that the job's own steps hold.
        srun = ["srun", f"--jobid={own_id}", "--overlap", "--nodes=1", "--ntasks=1"]
        srun += [f"--nodelist={self.first_node(nodes)}"] if nodes else []
        return Entrance([*srun, "--pty"] if terminal else srun, f"SLURM_JOB_ID={own_id}")
