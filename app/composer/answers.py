"""The short form on a template's page: a value, or several to sweep over, for each parameter."""

from collections.abc import Sequence

from starlette.datastructures import FormData

from app.clusters.connections import Seat
from app.clusters.profiles import Profiles
from app.composer import form, lists, sheet
from app.composer.form import Values
from app.errors import BatchdeckError, Invalid
from app.jobs.drafts import Draft
from app.library import parameters, running
from app.library.access import Opened
from app.library.content import Content
from app.library.parameters import Answers, Parameter, field_of
from app.spec.findings import Finding

# The resources that the form can change. For anything else there is the composer.
_CHANGEABLE = ("time", "memory", "cpus", "gpus.model", "gpus.count", "account", "partition")


def sent(data: FormData) -> Values:
    """A row of checkboxes gives one value a line."""
    return {name: "\n".join(map(str, data.getlist(name))) for name in data}


def initial(asked: Sequence[Parameter]) -> Values:
    values = {field_of(one.name): one.initial for one in asked}
    for one in asked:
        as_list = lists.write_values([one.initial]) if one.initial else ""
        values[f"several.{one.name}"] = "\n".join(one.choices) or as_list
    return values


def read(asked: Sequence[Parameter], values: Values) -> Answers:
    return {parameter.name: _answer(parameter, values) for parameter in asked}


def preview_of(
    profiles: Profiles, seat: Seat, opened: Opened, values: Values
) -> tuple[Draft | None, list[Finding]]:
    """The job without whatever cannot be read yet, so that there is always a script to see."""
    settled: dict[str, list[str]] = {}
    findings: list[Finding] = []
    for parameter in Content.of(opened.version).parameters:
        try:
            settled |= parameters.settle([parameter], read([parameter], values))
        except BatchdeckError as failure:
            findings += sheet.findings_of(failure)
    unswept = {name: several[:1] for name, several in settled.items()}
    for given, typed in ((settled, values), (unswept, {})):
        try:
            draft = running.preview(profiles, seat, opened, given, form.read_overrides(typed))
        except BatchdeckError as failure:
            findings += sheet.findings_of(failure)
        else:
            # Hints on how the job is written are for its author, in the editor.
            serious = (found for found in draft.findings if found.severity != "info")
            return draft, [*findings, *map(beside_its_field, serious)]
    return None, findings


def beside_its_field(finding: Finding) -> Finding:
    changeable = finding.field in _CHANGEABLE
    return form.moved(finding, f"{form.OVERRIDE}{finding.field}") if changeable else finding


def _answer(parameter: Parameter, values: Values) -> str | list[str]:
    name = parameter.name
    if not values.get(f"sweep.{name}"):
        return values.get(field_of(name), "")
    if parameter.kind == "switch":
        return ["off", "on"]
    several = values.get(f"several.{name}", "")
    try:
        return lists.read_lines(several) if parameter.choices else lists.read_values(name, several)
    except ValueError as problem:
        raise Invalid(str(problem), field=field_of(name)) from None
