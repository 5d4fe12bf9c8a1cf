"""Between a spec and the composer's fields, which are named by their paths in the spec."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from app.spec.findings import Blocked, Finding
from app.spec.job import JobSpec
from app.web.failures import explain

PLAIN_FIELDS = (
    *("name", "command", "workdir", "time", "cpus", "memory", "scratch", "array"),
    *("gpus.count", "gpus.model", "gpus.min_memory", "container.image"),
)


def read_form(values: Mapping[str, str]) -> JobSpec:
    data: dict[str, Any] = {"command": ""}
    for field in PLAIN_FIELDS:
        if values.get(field, "").strip():
            group, _, name = field.rpartition(".")
            (data.setdefault(group, {}) if group else data)[name] = values[field]
    if values.get("gpus.count", "").strip() == "0":
        del data["gpus"]
    data["modules"] = (
        values.get("modules", "").replace(",", " ").removeprefix("module load ").split()
    )
    try:
        return JobSpec.model_validate(data)
    except ValidationError as error:
        raise Blocked([_finding(problem) for problem in error.errors()]) from None


def fill_form(spec: JobSpec) -> dict[str, str]:
    data = spec.model_dump(mode="json")
    values = {"modules": " ".join(spec.modules)}
    for field in PLAIN_FIELDS:
        group, _, name = field.rpartition(".")
        if (value := ((data[group] or {}) if group else data).get(name)) is not None:
            values[field] = str(value)
    return values


def _finding(problem: Mapping[str, Any]) -> Finding:
    path = ".".join(map(str, problem["loc"]))
    field = path if path in PLAIN_FIELDS else problem["loc"][0]
    return Finding(severity="error", message=explain(problem), field=field)
