"""A job that is ready to submit: its exact script, and what checking it turned up."""

import contextlib
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from app.clusters.connections import Seat
from app.clusters.profiles import Profiles
from app.jobs import mending
from app.jobs.models import Job
from app.schedulers import translating
from app.schedulers.base import Batch, Imported, Plan, Scheduler
from app.spec.arrays import parse_tasks
from app.spec.body import supervising
from app.spec.body.setting_up import activation_script
from app.spec.checks import composed, resources, shell_text
from app.spec.findings import Blocked, Finding, Fix, warning
from app.spec.job import JobSpec
from app.spec.resources import Resources
from app.spec.shell import VARIABLE
from app.spec.site import Target


@dataclass(frozen=True)
class Need:
    """A path that the job would fail without."""

    field: str
    path: str
    use: Literal["enter", "read", "copy", "unpack", "create"]


@dataclass(frozen=True)
class Origin:
    """The version of a template that a job is made from."""

    id: int
    version: int
    name: str

    @classmethod
    def of(cls, job: Job) -> Origin | None:
        if not job.template_id:
            return None
        return cls(job.template_id, job.template_version or 0, job.template_name or "")

    def columns(self) -> dict[str, Any]:
        return {f"template_{name}": value for name, value in vars(self).items()}


@dataclass(frozen=True)
class Draft:
    seat: Seat
    target: Target
    batch: Batch
    plan: Plan
    findings: list[Finding]
    needs: Sequence[Need] = ()
    spec: JobSpec | None = None
    overrides: Resources | None = None
    full_job: Draft | None = None  # For a test run.
    origin: Origin | None = None
    session_kind: str | None = None

    @property
    def script(self) -> str:
        return self.batch.script

    def request(self) -> dict[str, Any]:
        """What was asked for, as it is stored."""
        overrides = self.overrides and self.overrides.model_dump(mode="json", exclude_defaults=True)
        return {"spec": self.spec and self.spec.stored(), "overrides": overrides}

    @property
    def results(self) -> str | None:
        """Where it saves results. A composed script still does after it has been edited."""
        if self.spec:
            to = self.spec.results and self.spec.from_workdir(self.spec.results.to)
        elif to := supervising.results_in(self.script):
            to = to if to.startswith(("~", "$")) else posixpath.join(self.batch.folder, to)
        return self.target.expand(to) if to else None


def from_spec(profiles: Profiles, seat: Seat, spec: JobSpec) -> Draft:
    scheduler = profiles.scheduler(seat.cluster)
    target = profiles.target(seat.cluster, seat.connection)
    needs = list(_needs(spec, target))
    # Submitted from its working directory, as a member would, so that relative logs land there.
    folder = next((need.path for need in needs if need.field == "workdir"), "~")
    batch = Batch(script=mending.within_limit(scheduler.write_script(spec, target)), folder=folder)
    plan = scheduler.plan(batch, target)
    findings = [
        *scheduler.check(spec, target),
        *translating.foreign_words(spec, scheduler),
        *composed.check(spec, target, scheduler.first_task),
    ]
    if spec.directives:
        findings += [_about_directives(found, spec, batch.script) for found in plan.findings]
        findings += _shared_log(scheduler, plan, "directives")
    return Draft(seat, target, batch, plan, findings, needs, spec)


def from_script(
    profiles: Profiles,
    seat: Seat,
    script: str,
    folder: str | None = None,
    arguments: Sequence[str] = (),
    overrides: Resources | None = None,
) -> Draft:
    scheduler = profiles.scheduler(seat.cluster)
    target = profiles.target(seat.cluster, seat.connection)
    script, findings = mending.mend(script)
    options = scheduler.overrides(overrides, script, target) if overrides else []
    folder = target.expand(folder or "~")
    batch = Batch(script=script, folder=folder, arguments=list(arguments), options=options)
    plan = scheduler.plan(batch, target)
    findings += [*plan.findings, *_shared_log(scheduler, plan, "script")]
    with contextlib.suppress(Blocked):  # A script that no spec can hold may still be fine.
        findings += _check_script(scheduler.import_script(script, target, options), script, target)
    needs = [Need("folder", folder, "enter")] if target.home else []
    return Draft(seat, target, batch, plan, list(dict.fromkeys(findings)), needs, None, overrides)


def _shared_log(scheduler: Scheduler, plan: Plan, field: str) -> Iterator[Finding]:
    if not scheduler.vocabulary or len(parse_tasks(plan.array)) < 2:
        return
    if log := next(filter(scheduler.is_shared_by_tasks, (plan.stdout, plan.stderr)), None):
        message = (
            f"All tasks write to {posixpath.basename(log)}, so their logs and metrics get mixed. "
            f"Put {scheduler.vocabulary.task_in_log} in its name."
        )
        yield warning(message, field)


def _about_directives(finding: Finding, spec: JobSpec, script: str) -> Finding:
    """Move a finding from the script's line to the further directive that it came from."""
    written = script.split("\n")[finding.line - 1].partition(" ")[2] if finding.line else None
    line = spec.directives.index(written) + 1 if written in spec.directives else None
    fixes = tuple(
        Fix(label=fix.label, field="directives", line=line, value=fix.value.partition(" ")[2])
        for fix in finding.fixes
        if line
    )
    return finding.model_copy(update={"field": "directives", "line": line, "fixes": fixes})


def _check_script(imported: Imported, script: str, target: Target) -> Iterator[Finding]:
    yield from imported.findings
    for finding in resources.check(imported.spec, target):
        line = imported.lines.get((finding.field or "").partition(".")[0]) or None
        yield finding.model_copy(update={"field": "script", "line": line, "fixes": ()})
    text = shell_text.ShellText(script, "script")
    yield from shell_text.check(text, imported.spec, target, composed=False)
    yield from shell_text.check_script(text, script)


def _needs(spec: JobSpec, target: Target) -> Iterator[Need]:
    container = spec.container
    wanted = [Need("workdir", spec.workdir, "enter")] if spec.workdir else []
    wanted += [
        Need("inputs", item.path, "unpack" if item.unpack else "copy") for item in spec.inputs
    ]
    if container and not container.is_remote:
        wanted.append(
            Need("container.image", container.image, "unpack" if container.is_tarred else "read")
        )
    for bind in container.binds if container else ():
        wanted.append(Need("container.binds", bind.source, "read" if bind.read_only else "create"))
    if spec.venv and not container:
        wanted.append(Need("venv", activation_script(spec.venv), "read"))
    if spec.results:
        wanted.append(Need("results.to", spec.results.to, "create"))

    swept = spec.sweep.parameters() if spec.sweep else []
    set_by_job = {*spec.env, *(parameter.name for parameter in swept)}
    for need in wanted if target.home else ():
        typed = need.path if need.field == "workdir" else spec.from_workdir(need.path)
        path = target.expand(typed)
        # A variable that only the job knows makes a path that cannot be checked from here.
        names = {match[1] or match[2] for match in VARIABLE.finditer(typed)}
        if not VARIABLE.search(path) and not names & set_by_job:
            yield Need(need.field, path, need.use)
