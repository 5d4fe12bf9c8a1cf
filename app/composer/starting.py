"""What a form can start from: an earlier job, a script, or the member's last surroundings."""

import shlex
from collections.abc import Sequence

from app.composer import form
from app.composer.form import Values
from app.jobs.again import Again
from app.jobs.models import Source
from app.jobs.reruns import Request
from app.spec.findings import Finding
from app.spec.job import JobSpec
from app.spec.resources import Resources

_SURROUNDINGS = ("workdir", "account", "modules", "conda.", "venv", "env", "secrets", "container.")


def from_request(request: Request) -> Values:
    if request.spec:
        return form.fill(request.spec)
    return unchanged(request.script, request.folder, request.arguments, request.fields)


def beside_fields(rerun: Again) -> list[Finding]:
    """Its changes, with the fields that show them."""
    if rerun.request.spec:
        return rerun.changes
    moved = {None: None, "command": "script"}
    return [
        change.model_copy(
            update={"field": moved.get(change.field, f"{form.OVERRIDE}{change.field}")}
        )
        for change in rerun.changes
    ]


def unchanged(
    script: str, folder: str | None, arguments: Sequence[str], overrides: Resources
) -> Values:
    values = {
        "mode": "script",
        "has_no_form": "on",
        "script": script,
        "folder": folder or "",
        "arguments": shlex.join(arguments),
    }
    return values | form.fill_overrides(overrides)


def surroundings(source: Source) -> Values:
    values = form.fill(JobSpec.model_validate(source.spec))
    return {name: value for name, value in values.items() if name.startswith(_SURROUNDINGS)}
