"""The fields that make the composer a template's editor: its name, parameters and so on."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from app.composer import form, lists, starting
from app.composer.form import Values
from app.library import files, filling
from app.library.authoring import Author
from app.library.content import MOST_PARAMETERS, Content
from app.library.parameters import Parameter
from app.spec.findings import Blocked, Finding, error, info, validated, warning
from app.spec.resources import Resources
from app.spec.site import PATH_VARIABLES
from app.web import diffs

_ROWS = range(4 * MOST_PARAMETERS)
_USED = re.compile(r"\$\{?([A-Z][A-Z0-9_]*)\b")
_GIVEN = re.compile(r"(SLURM|LSB|CUDA|BASH)\w*|USER|HOME|PATH|PWD|TMPDIR|HOSTNAME|RANDOM|\w+PATH")


@dataclass(frozen=True)
class Outlook:
    """What saving the form would do."""

    findings: Sequence[Finding]
    concerns: Sequence[Finding] = ()  # What it would give away.
    rewritten: Sequence[diffs.Line] = ()  # What would change so that it travels.


def fill(content: Content) -> Values:
    if content.spec:
        values = form.fill(content.spec)
    else:
        overrides = content.overrides or Resources()
        values = starting.unchanged(content.shell, content.folder, content.arguments, overrides)
    values |= {"template.name": content.name, "template.description": content.description}
    return values | fill_parameters(content.parameters)


def fill_parameters(parameters: Sequence[Parameter]) -> Values:
    values: Values = {}
    for row, parameter in enumerate(parameters):
        cells = parameter.model_dump() | {"choices": lists.write_values(parameter.choices)}
        values |= {f"parameters.{row}.{name}": text for name, text in cells.items()}
    return values


def read(values: Values) -> Content:
    data, rows = _job(values), filled_rows(values)
    data["parameters"] = [read_parameter(values, row) for row in rows]
    if spec := data.get("spec"):
        # A variable that has become a parameter lives on as its default.
        env = dict(spec.env)
        for parameter in data["parameters"]:
            was = env.pop(parameter["name"].strip(), "")
            parameter["default"] = parameter["default"] or was
        data["spec"] = spec.model_copy(update={"env": env})
    if not (name := values.get("template.name", "").strip()):
        raise Blocked([error("Give the template a name.", "template.name")])
    try:
        about = {"name": name, "description": values.get("template.description", "")}
        return validated(Content, about | data)
    except Blocked as blocked:
        raise Blocked([beside_its_field(found, rows) for found in blocked.findings]) from None


def number(text: str | None) -> int:
    with contextlib.suppress(ValueError):
        return int((text or "")[:9])
    return 0


def filled_rows(values: Values) -> list[int]:
    """Rows keep their numbers when one is removed, so that the page can keep what is typed."""
    return [
        row
        for row in _ROWS
        if any(values.get(f"parameters.{row}.{cell}", "").strip() for cell in ("name", "default"))
        and not values.get(f"parameters.{row}.removed")
    ]


def blank_row(values: Values) -> int:
    """The one that the page has already, until that is typed in."""
    sent = [row for row in _ROWS if f"parameters.{row}.name" in values]
    last = max(sent, default=-1)
    is_blank = sent and last not in filled_rows(values)
    return last if is_blank and not values.get(f"parameters.{last}.removed") else last + 1


def candidates(values: Values) -> list[str]:
    """Variables that the job uses or is given, and that could be parameters."""
    is_script = values.get("mode") == "script"
    fields = ("arguments", "script") if is_script else ("command",)
    shell = "\n".join(values.get(field, "") for field in fields)
    given = [] if is_script else re.findall(r"(?m)^(?:export +)?(\w+)=", values.get("env", ""))
    taken = {values.get(f"parameters.{row}.name", "").strip() for row in filled_rows(values)}
    for field in ("secrets", "sweep.grid", "sweep.table"):
        taken.update(re.findall(r"\w+", values.get(field, "")))
    used = [name for name in dict.fromkeys(_USED.findall(shell)) if name not in PATH_VARIABLES]
    free = [n for n in used[:100] if not _GIVEN.fullmatch(n) and not _assignment(shell, n)]
    return [name for name in dict.fromkeys([*free, *given]) if name not in taken][:12]


def outlook(author: Author, values: Values, *, is_shared: bool) -> Outlook:
    blanks = {"template.name": "…", "command": "true", "script": "true"}
    try:
        typed = read(blanks | {name: value for name, value in values.items() if value.strip()})
        stored = author.portable(typed)
    except Blocked as blocked:
        return Outlook(blocked.findings)
    return Outlook(
        list(_idle_parameters(typed, values)),
        author.concerns(stored) if is_shared else [],
        [line for line in files.difference(typed, stored) if line.kind in ("added", "removed")],
    )


def _idle_parameters(content: Content, values: Values) -> Iterator[Finding]:
    of_the_job = ("spec.", "script", "arguments")
    texts = "\n".join(text for field, text in content.texts() if field.startswith(of_the_job))
    for row, parameter in zip(filled_rows(values), content.parameters, strict=True):
        name, field = parameter.name, f"parameters.{row}.name"
        is_argument = filling.mentions(" ".join(content.arguments), name)  # As for LR=$1.
        if _assignment(content.shell, name) and not is_argument:
            yield warning(f"The job sets {name} itself, which wins. Remove that line.", field)
        elif not re.search(rf"\b{name}\b", texts):
            use = f"${{{name}:+--flag}}" if parameter.kind == "switch" else f'"${name}"'
            yield info(f"The job does not mention it yet. Write {use} where it belongs.", field)


def _assignment(shell: str, name: str) -> re.Match[str] | None:
    """A line that sets the variable, other than to itself with a default."""
    return re.search(rf'(?m)^[ \t]*(export +)?{name}=(?!"?\$\{{?{name}\b)', shell)


def _job(values: Values) -> dict[str, Any]:
    if values.get("mode") != "script":
        return {"spec": form.read_spec(values)}
    return {
        "script": values.get("script", ""),
        "folder": values.get("folder", "").strip() or None,
        "arguments": form.read_arguments(values.get("arguments", "")),
        "overrides": form.read_overrides(values),
    }


def read_parameter(values: Values, row: int) -> dict[str, Any]:
    cells: dict[str, Any] = {
        cell: values.get(f"parameters.{row}.{cell}", "") for cell in ("name", "default", "help")
    }
    cells["name"] = cells["name"].strip().lstrip("$")
    cells["kind"] = values.get(f"parameters.{row}.kind", "text")
    if cells["kind"] == "choice":
        field = f"parameters.{row}.choices"
        try:
            cells["choices"] = lists.read_values(cells["name"], values.get(field, ""))
        except ValueError as problem:
            raise Blocked([error(str(problem), field)]) from None
    return cells


def beside_its_field(finding: Finding, rows: list[int]) -> Finding:
    match (finding.field or "").split("."):
        case ["name" | "description" as name]:
            return form.moved(finding, f"template.{name}")
        case ["parameters", position, cell, *_]:
            return form.moved(finding, f"parameters.{rows[int(position)]}.{cell}")
    return finding
