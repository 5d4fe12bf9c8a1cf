"""What a form can start from: a recipe, an earlier job, or the member's last surroundings."""

import shlex
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from app.composer import form
from app.composer.form import Values
from app.jobs.models import Source
from app.spec.job import JobSpec
from app.spec.resources import Resources

_SURROUNDINGS = ("workdir", "account", "modules", "conda.", "venv", "env", "secrets", "container.")


@dataclass(frozen=True)
class Recipe:
    title: str
    summary: str
    spec: JobSpec


@cache
def recipes() -> dict[str, Recipe]:
    tables = tomllib.loads(Path(__file__).with_name("recipes.toml").read_text(encoding="utf-8"))
    return {
        name: Recipe(table.pop("title"), table.pop("summary"), JobSpec.model_validate(table))
        for name, table in tables.items()
    }


def again(source: Source) -> Values:
    asked = source.full_job or {"spec": source.spec, "overrides": source.overrides}
    if asked["spec"]:
        return form.fill(JobSpec.model_validate(asked["spec"]))
    handover = source.handover
    overrides = Resources.model_validate(asked["overrides"] or {})
    return unchanged(
        source.script, handover.get("folder"), handover.get("arguments", ()), overrides
    )


def unchanged(
    script: str, folder: str | None, arguments: Sequence[str], overrides: Resources
) -> Values:
    values = {
        "mode": "script",
        "script": script,
        "folder": folder or "",
        "arguments": shlex.join(arguments),
    }
    return values | form.fill_overrides(overrides)


def surroundings(source: Source) -> Values:
    return {name: value for name, value in again(source).items() if name.startswith(_SURROUNDINGS)}
