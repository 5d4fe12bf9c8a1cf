"""A machine with no scheduler: jobs start at once, each under a small supervisor."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from app.errors import Invalid
from app.remote.commands import LONGEST_REPORT, Command, Result
from app.remote.errors import RemoteError
from app.schedulers.base import (
    Batch,
    Entrance,
    Imported,
    LogOwner,
    Plan,
    Query,
    Scheduler,
    Selection,
    fill_placeholders,
    log_stem,
)
from app.schedulers.bounds import bounded
from app.schedulers.dependencies import Dependency
from app.schedulers.reports import Accepted, Refused, Report, State, Trail, Usage
from app.spec import naming
from app.spec.body.dialect import Dialect
from app.spec.findings import Finding, error, validated, warning
from app.spec.job import JobSpec
from app.spec.lifting import lift
from app.spec.quantities import format_duration, parse_duration
from app.spec.resources import Resources
from app.spec.site import Target

_RUNNER = Path(__file__).with_name("runner.py").read_text()
_NO_QUEUE = "This machine has no queue"


def _runner(target: Target, *arguments: str) -> Command:
    argv = ["python3", "-ISc", _RUNNER, target.folder("runs"), *arguments]
    return Command(argv, limit=LONGEST_REPORT)


def _settings(batch: Batch) -> dict[str, str]:
    header = re.match(r"(?:[ \t]*(?:#.*)?\n)*", batch.script)
    written = re.findall(r"(?m)^#BATCHDECK (\w+)=(.*)$", header[0] if header else "")
    return dict([*written, *(option.split("=") for option in batch.options)])


class Workstation(Scheduler):
    title = "No queue"

    def check(self, spec: JobSpec, target: Target) -> list[Finding]:
        needs_a_queue = {
            "array": (spec.task_range, "run an array or a sweep. Loop in the command instead"),
            "nodes": (spec.may_span_nodes or spec.launcher == "srun", "start tasks on nodes"),
            "warning.before": (spec.warning, "warn or requeue a job"),
            "results.folder": (spec.results, "wait for a copy. Write straight to a lasting folder"),
            "mail.on": (spec.mail, "send mail"),
        }
        findings = [
            error(f"{_NO_QUEUE}, so it cannot {what}.", field)
            for field, (asked, what) in needs_a_queue.items()
            if asked
        ]
        if spec.account or spec.partition or spec.qos or spec.cpu_model or spec.directives:
            message = f"{_NO_QUEUE}, so accounts, partitions and directives do nothing here."
            findings.append(warning(message, None))
        if spec.gpus or spec.cpus or spec.memory or spec.scratch:
            message = (
                f"{_NO_QUEUE}: the job starts at once, and nothing reserves or limits its "
                "GPUs, CPUs, memory or scratch."
            )
            findings.append(warning(message, None))
        return findings

    def directives(self, spec: JobSpec, target: Target) -> list[str]:
        settings = {
            "name": spec.title,
            "time": spec.time and format_duration(spec.time),
            "logs": log_stem(spec, target),
        }
        return [f"#BATCHDECK {name}={value}" for name, value in settings.items() if value]

    def dialect(self, spec: JobSpec) -> Dialect:
        return Dialect(run_id="$BATCHDECK_JOB_ID", allocation="uname -a")

    def overrides(self, asked: Resources, script: str, target: Target) -> list[str]:
        if asked.model_dump(exclude_defaults=True).keys() - {"time"}:
            raise Invalid(f"{_NO_QUEUE}, so only the time limit can be overridden.")
        return [f"time={format_duration(asked.time)}"] if asked.time else []

    def import_script(self, script: str, target: Target, overrides: Sequence[str] = ()) -> Imported:
        settings = _settings(Batch(script=script))
        fields = {name: value for name, value in settings.items() if name in {"name", "time"}}
        notes = lift(re.sub(r"(?m)^#BATCHDECK (name|time|logs)=.*\n", "", script), fields)
        return Imported(validated(JobSpec, fields), [], notes)

    def plan(self, batch: Batch, target: Target) -> Plan:
        settings, script = _settings(batch), batch.script
        findings = []
        if "time" in settings:
            try:
                parse_duration(settings["time"])
            except ValueError as problem:
                findings.append(error(str(problem), "script"))
        if re.search(r"(?m)^#(SBATCH|BSUB)", script):
            message = f"{_NO_QUEUE}, so #SBATCH and #BSUB lines do nothing here."
            findings.append(warning(message, None))
        stem = target.expand(settings.get("logs", target.folder("logs", "job").replace("%", "%%")))
        name = settings.get("name") or naming.after_script(script)
        return Plan(name, f"{stem}-%j.out", f"{stem}-%j.err", findings=findings)

    def log_path(self, pattern: str, owner: LogOwner) -> str | None:
        return fill_placeholders(pattern, {"%j": owner.scheduler_id})

    def dependency_options(self, batch: Batch, dependencies: Sequence[Dependency]) -> list[str]:
        raise Invalid(f"{_NO_QUEUE}, so a job cannot wait for another. Submit it afterwards.")

    def submit(self, batch: Batch, path: str, marker: str, target: Target) -> Command:
        plan, time = self.plan(batch, target), _settings(batch).get("time")
        job = {
            "name": plan.name,
            "marker": marker,
            "script": path,
            "arguments": batch.arguments,
            "stdout": plan.stdout,
            "stderr": plan.stderr,
            "time_limit": parse_duration(time) if time else None,
        }
        return replace(
            _runner(target, "start", json.dumps(job)), env=batch.env, folder=batch.folder
        )

    def read_submission(self, result: Result) -> Accepted | Refused | None:
        if result.ok:
            return Accepted(result.stdout.strip())
        if result.status > 0 and not result.cut:
            return Refused(f"The job could not start. {result.complaint.splitlines()[-1]}")
        return None

    def queue(self, target: Target) -> Query[list[Report]]:
        return Query(_runner(target, "recent", "300"), _read_records)

    def history(self, target: Target, ids: Sequence[str]) -> Query[list[Report]]:
        return Query(_runner(target, "show", *ids), _read_records)

    def between(
        self, target: Target, since: datetime, until: datetime | None = None
    ) -> Query[list[Report]]:
        seconds = (datetime.now(UTC) - since).total_seconds()
        return Query(_runner(target, "recent", str(seconds)), _read_records)

    def cancel(self, target: Target, jobs: Sequence[Selection], *, gently: bool) -> list[Command]:
        return [_runner(target, "cancel", *(job.scheduler_id for job in jobs))]

    def entrance(self, own_id: str, nodes: str | None, *, terminal: bool) -> Entrance:
        return Entrance([], f"BATCHDECK_JOB_ID={own_id}")  # Nothing fences a job in here.


def _read_records(text: str) -> list[Report]:
    try:
        return bounded(_report(json.loads(line)) for line in text.splitlines())
    except (ValueError, LookupError, TypeError, OverflowError, OSError) as problem:
        raise RemoteError(f"A job's record could not be read: {problem!r:.200}") from None


def _report(record: dict[str, Any]) -> Report:
    started_at = datetime.fromtimestamp(record["started"], UTC)
    return Report(
        scheduler_id=record["id"],
        marker=record["marker"],
        name=record["name"],
        state=State(record["state"]),
        scheduler_state=record["state"],
        reason=record.get("reason"),
        exit_code=record.get("exit_code"),
        submitted_at=started_at,
        started_at=started_at,
        ended_at=datetime.fromtimestamp(record["ended"], UTC) if "ended" in record else None,
        time_limit=record["time_limit"],
        nodes=record["host"],
        usage=Usage(record.get("cpu"), record.get("memory")) if "ended" in record else None,
        trail=Trail(stdout=record["stdout"], stderr=record["stderr"]),
    )
