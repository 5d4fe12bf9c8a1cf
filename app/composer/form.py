"""Between a spec and the composer's fields, which are named by their paths in the spec."""

import shlex
from collections.abc import Callable, Mapping
from typing import Any

from starlette.datastructures import FormData

from app.composer import lists, tables
from app.spec.findings import Blocked, Finding, error, validated
from app.spec.job import JobSpec
from app.spec.resources import Resources

Values = dict[str, str]
Codec = tuple[Callable[[str], Any], Callable[[Any], str]]

_TEXT: Codec = (str, str)
_SWITCH: Codec = (bool, lambda _: "on")
_WORDS: Codec = (lists.read_words, " ".join)
_LINES: Codec = (lists.read_lines, "\n".join)

_RESOURCES: dict[str, Codec] = {
    **dict.fromkeys(("time", "cpus", "memory", "memory_per", "scratch"), _TEXT),
    **dict.fromkeys(("gpus.model", "gpus.count", "gpus.min_memory", "gpus.per"), _TEXT),
    **dict.fromkeys(("nodes", "tasks", "tasks_per_node", "cpu_model"), _TEXT),
    **dict.fromkeys(("array", "throttle", "account", "partition", "qos", "mail.address"), _TEXT),
    "whole_nodes": _SWITCH,
    "mail.on": _WORDS,
    "directives": _LINES,
}
FIELDS: dict[str, Codec] = {
    **_RESOURCES,
    **dict.fromkeys(("name", "project", "command", "workdir", "launcher"), _TEXT),
    **dict.fromkeys(("conda.env", "conda.root", "venv"), _TEXT),
    **dict.fromkeys(("container.image", "container.runtime"), _TEXT),
    **dict.fromkeys(("results.folder", "results.to", "warning.before", "warning.requeues"), _TEXT),
    **dict.fromkeys(("snapshot", "debug"), _SWITCH),
    **dict.fromkeys(("modules", "secrets"), _WORDS),
    "env": (lists.read_variables, lists.write_variables),
    "container.binds": (lists.read_binds, lists.write_binds),
    "sweep.grid": (lists.read_grid, lists.write_grid),
    "sweep.table": (tables.read_table, tables.write_table),
}
OVERRIDE = "override."
_SEVERAL = ("secrets", "mail.on")  # Rows of checkboxes.

# Fields that mean nothing without another.
_PARTNERS = {
    "mail.address": ("mail.on", "Tick when mail should go to this address."),
    "container.binds": ("container.image", "Binds need a container image."),
    "container.runtime": ("container.image", "A runtime needs a container image."),
    "conda.root": ("conda.env", "Name the conda environment too."),
}


def texts(data: FormData) -> Values:
    return {
        name: value.replace("\r\n", "\n") for name, value in data.items() if isinstance(value, str)
    }


def sent(data: FormData) -> Values:
    return texts(data) | {name: " ".join(map(str, data.getlist(name))) for name in _SEVERAL}


def read_spec(values: Mapping[str, str]) -> JobSpec:
    data = {"command": "", **_read(values, FIELDS)}
    if not values.get("gpus.model"):
        data.pop("gpus", None)  # The fields beside the cards count only with a card chosen.
    for field, (partner, message) in _PARTNERS.items():
        if values.get(field, "").strip() and not values.get(partner, "").strip():
            raise Blocked([error(message, field)])
    data["inputs"] = [
        {"path": path, "unpack": field == "inputs.unpack"}
        for field in ("inputs", "inputs.unpack")
        for path in lists.read_lines(values.get(field, ""))
    ]
    try:
        return validated(JobSpec, data)
    except Blocked as blocked:
        raise Blocked([_beside_its_field(finding) for finding in blocked.findings]) from None


def fill(spec: JobSpec) -> Values:
    return _write(spec, FIELDS) | {
        "inputs": "\n".join(item.path for item in spec.inputs if not item.unpack),
        "inputs.unpack": "\n".join(item.path for item in spec.inputs if item.unpack),
    }


def read_overrides(values: Mapping[str, str]) -> Resources | None:
    own = {
        name.removeprefix(OVERRIDE): v for name, v in values.items() if name.startswith(OVERRIDE)
    }
    try:
        data = _read(own, _RESOURCES)
        return validated(Resources, data) if data else None
    except Blocked as blocked:
        placed = map(_beside_its_field, blocked.findings)
        findings = [moved(finding, f"{OVERRIDE}{finding.field}") for finding in placed]
        raise Blocked(findings) from None


def fill_overrides(overrides: Resources) -> Values:
    return {OVERRIDE + name: value for name, value in _write(overrides, _RESOURCES).items()}


def read_arguments(text: str) -> list[str]:
    try:
        return shlex.split(text.replace("\0", ""))
    except ValueError:
        raise Blocked([error("A quotation mark is never closed.", "arguments")]) from None


def _read(values: Mapping[str, str], fields: Mapping[str, Codec]) -> dict[str, Any]:
    data: dict[str, Any] = {}
    problems = []
    for field, (read, _) in fields.items():
        if values.get(field, "").strip():
            group, _dot, name = field.rpartition(".")
            try:
                (data.setdefault(group, {}) if group else data)[name] = read(values[field])
            except ValueError as problem:
                problems.append(error(str(problem), field))
    if problems:
        raise Blocked(problems)
    if data.get("gpus", {}).get("model") == "any":
        data["gpus"]["model"] = None
    return data


def _write(model: Resources, fields: Mapping[str, Codec]) -> Values:
    data, values = model.model_dump(mode="json"), {}
    for field, (_, write) in fields.items():
        group, _dot, name = field.rpartition(".")
        if value := ((data[group] or {}) if group else data).get(name):
            values[field] = write(value)
    return ({"gpus.model": "any"} if model.gpus else {}) | values


def _beside_its_field(finding: Finding) -> Finding:
    """A problem deep in a list, or with a whole group, goes to the field that is shown for it."""
    path = f"{finding.field}."
    fields = (name for name in FIELDS if path.startswith(f"{name}.") or name.startswith(path))
    return moved(finding, next(fields, path.partition(".")[0]))


def moved(finding: Finding, field: str) -> Finding:
    fixes = tuple(fix.model_copy(update={"field": field}) for fix in finding.fixes)
    return finding.model_copy(update={"field": field, "fixes": fixes})
