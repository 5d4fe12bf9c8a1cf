"""From a template and answers to a request for a job. Answers only ever become variables."""

import posixpath
import re
import shlex
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from app.errors import Invalid
from app.jobs.reruns import Request
from app.library import parameters, portability
from app.library.content import SHELL_SCRIPT, Content
from app.schedulers.base import Batch, Scheduler
from app.spec import shell
from app.spec.body import sweeping
from app.spec.findings import Blocked, validated
from app.spec.job import JobSpec
from app.spec.resources import Resources
from app.spec.site import Target
from app.spec.sweeps import Sweep

Settled = Mapping[str, list[str]]

# Directives count only up to the first command, so variables must come after them.
_HEADER = re.compile(r"(?:[ \t]*(?:#.*)?(?:\n|\Z))*")


def request_for(
    content: Content, values: Settled, scheduler: Scheduler, target: Target, changes: Resources
) -> Request:
    places = portability.places_at(target, content)
    content = with_arguments_inside(portability.with_local_paths(content, places))

    def in_full(path: str) -> str:
        # A variable holds literal text, so nothing would expand these later.
        path = target.with_variables(portability.local_path(path, places))
        return target.expand(path) if target.home and re.match(r"~(/|$)", path) else path

    paths = {parameter.name for parameter in content.parameters if parameter.kind == "path"}
    given = {name: [in_full(v) if name in paths else v for v in vs] for name, vs in values.items()}
    fixed = {name: in_full(f"${name}") for name in places if mentions(content.shell, name)}
    fixed |= {name: one for name, (one, *more) in given.items() if not more}
    grid = {name: several for name, several in given.items() if len(several) > 1}

    fields = content.spec or content.overrides or Resources()
    request = Request(
        scheduler, target, fields, content.script or "", content.folder, content.arguments
    )
    request = _with_changes(request, changes)
    sweep = _sweep(request, grid) if grid else None
    if spec := request.spec:
        env = {name: value for name, value in spec.env.items() if name not in grid} | fixed
        return request.changed(env=env, sweep=sweep or spec.sweep)
    return _script_with(request, fixed, sweep)


def with_arguments_inside(content: Content) -> Content:
    """A scheduler passes arguments on as they stand, so the script sets any that use parameters."""
    names = [parameter.name for parameter in content.parameters]
    words = [shell.word_using(names, argument) for argument in content.arguments]
    if words == list(map(shell.word, content.arguments)):
        return content
    # Those that are typed for a later run take their place.
    script = _beginning_with([f"[ $# -gt 0 ] || set -- {' '.join(words)}"], content.shell)
    return content.model_copy(update={"script": script, "arguments": []})


def mentions(text: str, name: str) -> bool:
    return bool(re.search(rf"\$\{{?{name}\b", text))


def _with_changes(request: Request, changes: Resources) -> Request:
    given: dict[str, Any] = {name: getattr(changes, name) for name in changes.model_fields_set}
    if changes.gpus and (asked := request.resources.gpus):  # Another model keeps their number.
        given["gpus"] = asked.model_copy(update=changes.gpus.model_dump(exclude_unset=True))
    further = given.pop("directives", [])
    changed = request.changed(**given)
    directives = [*changed.fields.directives, *further]
    return replace(changed, fields=changed.fields.model_copy(update={"directives": directives}))


def _sweep(request: Request, grid: Settled) -> Sweep:
    field = parameters.field_of(next(iter(grid)))
    if request.resources.array:
        raise Invalid("This job is an array already, so it cannot be swept as well.", field=field)
    if not request.spec and not re.match(r"#!.*\bbash\b", request.script):
        raise Invalid("Only a bash script can be swept.", field=field)
    own = request.spec and request.spec.sweep
    combined = {"grid": {**own.grid, **grid}, "table": own.table} if own else {"grid": grid}
    try:
        return validated(Sweep, combined)
    except Blocked as blocked:
        raise Invalid(blocked.message, field=field) from None


def _script_with(request: Request, fixed: Mapping[str, str], sweep: Sweep | None) -> Request:
    lines = [f"export {name}={shell.word(value)}" for name, value in fixed.items()]
    if sweep:
        as_array = JobSpec(command="true", sweep=sweep)
        lines += sweeping.paragraph(sweep, request.scheduler.dialect(as_array))
        request = request.changed(array=as_array.tasks_from(request.scheduler.first_task))
        request = _with_a_log_for_each_task(request)
    if not lines or not SHELL_SCRIPT.match(request.script):
        return request
    lines = ["# From the template's form.", *lines]
    return request.with_shell(_beginning_with(lines, request.script))


def _with_a_log_for_each_task(request: Request) -> Request:
    scheduler, target, fields = request.scheduler, request.target, request.fields
    if not (words := scheduler.vocabulary):
        return request
    options = scheduler.overrides(fields, request.script, target)
    batch = Batch(script=request.script, folder=request.folder or "~", options=options)
    plan, directives = scheduler.plan(batch, target), list(fields.directives)
    for option, log in zip(words.log_options, (plan.stdout, plan.stderr), strict=True):
        if scheduler.is_shared_by_tasks(log):
            stem, ending = posixpath.splitext(log)
            directives.append(option + shlex.quote(f"{stem}-{words.task_in_log}{ending}"))
    return replace(request, fields=fields.model_copy(update={"directives": directives}))


def _beginning_with(lines: list[str], script: str) -> str:
    body = _HEADER.sub("", script, count=1)
    header = script.removesuffix(body).rstrip("\n")
    return "\n".join([header, "", *lines, "", body])
