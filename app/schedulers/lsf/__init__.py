"""IBM Spectrum LSF 10.1."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from app.remote.commands import Command, Result
from app.schedulers.base import (
    Batch,
    CommandLine,
    Imported,
    LogOwner,
    Plan,
    Query,
    Scheduler,
    Selection,
    Vocabulary,
    fill_placeholders,
)
from app.schedulers.dependencies import Dependency
from app.schedulers.lsf import (
    bhist,
    bjobs,
    command_lines,
    commands,
    directives,
    importing,
    plan,
    reasons,
    records,
    submissions,
    survey,
)
from app.schedulers.reports import Accepted, Refused, Report, Usage
from app.spec.body.dialect import Dialect
from app.spec.findings import Finding
from app.spec.job import JobSpec
from app.spec.resources import Resources
from app.spec.site import Target

# What a command that was written for Slurm may ask for.
_BORROWED = {
    "SLURM_ARRAY_TASK_ID": "$LSB_JOBINDEX",
    "SLURM_ARRAY_TASK_MAX": "$LSB_JOBINDEX_END",
    "SLURM_ARRAY_JOB_ID": "$LSB_JOBID",
    "SLURM_JOB_NAME": "$LSB_JOBNAME",
    "SLURM_SUBMIT_DIR": "$LS_SUBCWD",
}


def _bhist(target: Target, selection: Sequence[str]) -> Query[list[Report]]:
    command = bhist.command(target, selection)
    return Query(command, lambda text: records.to_reports(bhist.read(text), target))


class Lsf(Scheduler):
    title = "LSF"
    partition_word = "Queue"
    no_entrance = (
        "Batchdeck cannot open a shell inside an LSF job. "
        "Open one on the login node, and run “bsub -Is bash” there."
    )
    vocabulary = Vocabulary(
        directive="#BSUB",
        submit_command="bsub",
        example_option="-sp 50",
        hold_option="-H",
        task_variable="LSB_JOBINDEX",
        log_options=("-o ", "-e "),
        task_in_log="%J_%I",
        first_task=directives.FIRST_TASK,
        own_words=r"LSB_\w+|LS_SUBCWD|blaunch|jsrun|bsub|bjobs|bkill",
    )

    def check(self, spec: JobSpec, target: Target) -> list[Finding]:
        return directives.check(spec, target)

    def directives(self, spec: JobSpec, target: Target) -> list[str]:
        return directives.write(spec, target)

    def dialect(self, spec: JobSpec) -> Dialect:
        run_id = "${LSB_JOBID}_$LSB_JOBINDEX" if spec.task_range else "$LSB_JOBID"
        this_job = '"${LSB_JOBID:?}[$LSB_JOBINDEX]"' if spec.task_range else '"${LSB_JOBID:?}"'
        of_this_job = {
            "SLURM_JOB_ID": run_id,
            "SLURM_CPUS_PER_TASK": str(spec.cpus or 1),
            "SLURM_NTASKS": str(spec.tasks_in_all),
        }
        return Dialect(
            run_id=run_id,
            allocation=f"bjobs -l {this_job}",
            task_variable="(LSB_JOBINDEX - 1)",
            on_each_task=f"mpirun -n {spec.tasks_in_all}",
            on_each_node='blaunch -no-shell -z "$(sort -u "$LSB_DJOB_HOSTFILE" | xargs)"',
            cancel=f"bkill {this_job}",
            signal_tasks='kill "-$1" -- "-$job_pid" 2>/dev/null',
            stop_signals="INT TERM",
            borrowed=_BORROWED | of_this_job,
        )

    def overrides(self, asked: Resources, script: str, target: Target) -> list[str]:
        own = importing.read(script, target, asked.directives).spec
        return directives.overrides(asked, own, target)

    def plan(self, batch: Batch, target: Target) -> Plan:
        return plan.read(batch, target)

    def import_script(self, script: str, target: Target, overrides: Sequence[str] = ()) -> Imported:
        return importing.read(script, target, overrides)

    def read_command_line(self, text: str) -> CommandLine | None:
        return command_lines.read(text)

    def survey(self, target: Target, *, thorough: bool) -> list[Query[dict[str, Any]]]:
        return survey.queries(thorough=thorough)

    def log_path(self, pattern: str, owner: LogOwner) -> str | None:
        task = owner.scheduler_id and str(owner.task or 0)
        return fill_placeholders(pattern, {"%J": owner.scheduler_id, "%I": task})

    def dependency_options(self, batch: Batch, dependencies: Sequence[Dependency]) -> list[str]:
        return submissions.dependency_options(batch, dependencies)

    def submit(self, batch: Batch, path: str, marker: str, target: Target) -> Command:
        return submissions.command(batch, path, marker, target)

    def read_submission(self, result: Result) -> Accepted | Refused | None:
        return submissions.read(result)

    def queue(self, target: Target) -> Query[list[Report]]:
        command = bjobs.command(["-a", "-u", target.user])
        return Query(command, lambda text: records.to_reports(bjobs.read(text), target))

    def history(self, target: Target, ids: Sequence[str]) -> Query[list[Report]]:
        return _bhist(target, ids)

    def between(
        self, target: Target, since: datetime, until: datetime | None = None
    ) -> Query[list[Report]]:
        return _bhist(target, bhist.period(since, until))

    def keeps_no_history(self, complaint: str) -> bool:
        return bool(re.search(r"bhist: command not found|lsb\.events.*(denied|No such)", complaint))

    def usage(self, target: Target, own_ids: Sequence[str]) -> Query[dict[str, Usage]]:
        def read(text: str) -> dict[str, Usage]:
            return {records.own_id(record): records.usage(record) for record in bjobs.read(text)}

        jobs = [Selection(*own_id.split("_")) for own_id in own_ids]
        return Query(bjobs.command(commands.ids(jobs)), read)

    def explain(self, reason: str) -> str:
        return reasons.explain(reason)

    def never_starts(self, reason: str) -> bool:
        return reasons.never_starts(reason)

    def cancel(self, target: Target, jobs: Sequence[Selection], *, gently: bool) -> list[Command]:
        if not gently:
            return [commands.call("bkill", *commands.ids(jobs))]
        return [
            commands.on_those_in("PEND|PROV|WAIT|.SUSP|UNKWN", "bkill", jobs),
            commands.on_those_in("RUN", "bkill -s USR2", jobs),
        ]

    def hold(self, target: Target, jobs: Sequence[Selection], *, release: bool) -> list[Command]:
        # bstop would also freeze what is running, which keeps its node and does nothing.
        state, action = ("PSUSP", "bresume") if release else ("PEND", "bstop")
        return [commands.on_those_in(state, action, jobs)]
