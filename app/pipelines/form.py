"""Between a blueprint and the editor's fields.

A step keeps its row's number while others come and go, and edges name rows. So renaming or
removing a step breaks nothing, and the page keeps what is typed.
"""

import re
from collections.abc import Iterator
from typing import Any

from app.composer import editing, lists
from app.composer import form as job_form
from app.composer.form import Values
from app.library.parameters import Parameter
from app.pipelines.blueprint import EDGE_FIELDS, Blueprint, Step
from app.spec.findings import Blocked, Finding, error, validated
from app.spec.job import JobSpec

MOST_STEPS = 100  # In the editor, where each step lists every other.

_STEP = re.compile(r"steps\.([0-9]{1,4})\.row")
_EDGE = re.compile(r"edges\.([0-9]{1,4})\.step")
_SHOWN_AS = {"spec.array": "array", "after_end": "after", "after_failure": "after"}
_BLANK_COMMAND = "# Your command"


def blank() -> Values:
    return {"steps.0.row": "on"}


def example() -> Values:
    """Set-up, an array of fits and picking the best, in rounds with one model fewer each."""
    steps = [
        Step(name="setup", spec=JobSpec(command='python setup.py "$ROUND"')),
        Step(
            name="fit",
            after=["setup"],
            array="1-{MODELS - ROUND + 1}",
            spec=JobSpec(command='python fit.py "$ROUND" "$SLURM_ARRAY_TASK_ID"'),
        ),
        Step(name="pick", after=["fit"], spec=JobSpec(command='python pick_best.py "$ROUND"')),
    ]
    return fill(
        Blueprint(
            name="Model selection",
            parameters=[Parameter(name="MODELS", kind="number", default="10")],
            repeat={"steps": [step.name for step in steps], "times": "3"},
            steps=steps,
        )
    )


def fill(blueprint: Blueprint) -> Values:
    if len(blueprint.steps) > MOST_STEPS:
        raise Blocked([error(f"The editor takes {MOST_STEPS} steps. Use the API for more.", None)])
    values = {"template.name": blueprint.name, "template.description": blueprint.description}
    values |= editing.fill_parameters(blueprint.parameters)
    if repeat := blueprint.repeat:
        values |= {"repeat.times": repeat.times, "repeat.variable": repeat.variable}
        values["repeat.side_by_side"] = "on" * repeat.side_by_side
    row_of = {step.name: str(row) for row, step in enumerate(blueprint.steps)}
    for row, step in enumerate(blueprint.steps):
        cells = (
            {f"spec.{name}": text for name, text in job_form.fill(step.spec).items() if text}
            if step.spec
            else {}
        )
        cells |= {
            "row": "on",
            "name": step.name,
            "array": step.array or cells.get("spec.array", ""),
        }
        cells.pop("spec.array", None)
        cells["repeats"] = "on" if repeat and step.name in repeat.steps else ""
        if pinned := step.template:
            cells["template"] = f"{pinned.id}/{pinned.version}"
            cells["values"] = lists.write_variables(pinned.values)
        for slot, (name, on) in enumerate(step.edges):
            cells |= {f"edges.{slot}.step": row_of.get(name, ""), f"edges.{slot}.on": on}
        values |= {f"steps.{row}.{name}": text for name, text in cells.items()}
    return values


def rows(values: Values) -> list[int]:
    numbers = (
        int(match[1]) for name in values if (match := _STEP.fullmatch(name)) and values[name]
    )
    return sorted(set(numbers))[:MOST_STEPS]


def next_row(values: Values) -> int:
    """Past any step that has just been removed, which an edge may still name."""
    sent = (int(match[1]) for name in values if (match := _STEP.fullmatch(name)))
    return 1 + max([*rows(values), *(row for row in sent if f"steps.{row}.name" in values), -1])


def with_new_step(values: Values) -> Values:
    """A step that has just been added follows the last, in the same surroundings."""
    *earlier, new = rows(values) or [0]
    if not earlier or f"steps.{new}.name" in values:
        return values
    last = cells_of(values, earlier[-1])
    kept = (
        "repeats",
        "spec.workdir",
        "spec.modules",
        "spec.venv",
        "spec.conda.env",
        "spec.launcher",
    )
    cells = {name: last[name] for name in kept if name in last}
    cells |= {"name": "", "edges.0.step": str(earlier[-1])}
    return values | {f"steps.{new}.{name}": text for name, text in cells.items()}


def cells_of(values: Values, row: int) -> Values:
    return _under(values, f"steps.{row}.")


def names(values: Values) -> dict[int, str]:
    return {row: _name_of(values, row) for row in rows(values)}


def _name_of(values: Values, row: int) -> str:
    return values.get(f"steps.{row}.name", "").strip() or f"step-{row + 1}"


def edge_slots(values: Values, row: int) -> list[int]:
    """Those that name a step, and a blank one after them."""
    filled = [slot for slot, _, _ in _edges(cells_of(values, row), rows(values))]
    return [*filled, max(filled, default=-1) + 1]


def read(values: Values, *, lenient: bool = False) -> Blueprint:
    """`lenient` is for previews, in which a step may still lack its command."""
    if not (numbers := rows(values)):
        raise Blocked([error("Add a step.", "steps")])
    steps, problems = [], []
    for row in numbers:
        try:
            steps.append(_step(values, row, numbers, lenient))
        except Blocked as blocked:
            problems += [job_form.moved(f, f"steps.{row}.{f.field}") for f in blocked.findings]
    if problems:
        raise Blocked(problems)
    data = {
        "name": values.get("template.name", "").strip() or "Pipeline",
        "description": values.get("template.description", ""),
        "parameters": [editing.read_parameter(values, row) for row in editing.filled_rows(values)],
        "repeat": _repeat(values, numbers),
        "steps": steps,
    }
    try:
        return validated(Blueprint, data)
    except Blocked as blocked:
        raise Blocked([beside_its_field(found, values) for found in blocked.findings]) from None


def beside_its_field(finding: Finding, values: Values) -> Finding:
    """A finding about a blueprint names a step by its position, and the page by its row."""
    match (finding.field or "").split("."):
        case ["steps", position, part, *rest]:
            inner = ".".join([part, *rest]) if part == "spec" else part
            inner = _SHOWN_AS.get(inner, inner)
            return job_form.moved(finding, f"steps.{rows(values)[int(position)]}.{inner}")
        case ["values", name]:
            for row in editing.filled_rows(values):
                if editing.read_parameter(values, row)["name"] == name:
                    return job_form.moved(finding, f"parameters.{row}.default")
    return editing.beside_its_field(finding, editing.filled_rows(values))


def _step(values: Values, row: int, numbers: list[int], lenient: bool) -> dict[str, Any]:
    cells = cells_of(values, row)
    step: dict[str, Any] = {
        "name": _name_of(values, row),
        "array": cells.get("array", "").strip() or None,
    }
    for _, parent, on in _edges(cells, numbers):
        field = next((field for outcome, field in EDGE_FIELDS.items() if outcome == on), "after")
        step.setdefault(field, []).append(_name_of(values, parent))
    if chosen := cells.get("template"):
        template_id, _, version = chosen.partition("/")
        try:
            given = lists.read_variables(cells.get("values", ""))
        except ValueError as problem:
            raise Blocked([error(str(problem), "values")]) from None
        return step | {"template": {"id": template_id, "version": version, "values": given}}

    job = _under(cells, "spec.")
    if lenient and not job.get("command", "").strip():
        job["command"] = _BLANK_COMMAND
    if job.get("gpus.count", "").strip() not in ("", "0") and not job.get("gpus.model"):
        job["gpus.model"] = "any"
    try:
        return step | {"spec": job_form.read_spec(job)}
    except Blocked as blocked:
        raise Blocked([job_form.moved(f, f"spec.{f.field}") for f in blocked.findings]) from None


def _repeat(values: Values, numbers: list[int]) -> dict[str, Any] | None:
    ticked = [_name_of(values, row) for row in numbers if values.get(f"steps.{row}.repeats")]
    times = values.get("repeat.times", "").strip()
    if times and not ticked:
        raise Blocked(
            [error("Tick Repeat on the steps of a round, or clear this.", "repeat.times")]
        )
    if not ticked:
        return None
    if not times:
        raise Blocked([error("Say how many rounds the ticked steps run.", "repeat.times")])
    return {
        "steps": ticked,
        "times": times,
        "variable": values.get("repeat.variable", "").strip().lstrip("$") or "ROUND",
        "side_by_side": bool(values.get("repeat.side_by_side")),
    }


def _edges(cells: Values, numbers: list[int]) -> Iterator[tuple[int, int, str]]:
    """Each with its slot, its parent's row and what it waits for."""
    known = {str(number): number for number in numbers}
    for name, parent in cells.items():
        if (match := _EDGE.fullmatch(name)) and parent in known:
            yield int(match[1]), known[parent], cells.get(f"edges.{match[1]}.on", "success")


def _under(values: Values, prefix: str) -> Values:
    return {name.removeprefix(prefix): v for name, v in values.items() if name.startswith(prefix)}
