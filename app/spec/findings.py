"""What checking a job turns up. Errors block its submission; the rest do not."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from pydantic import ValidationError

from app.errors import Invalid, explain
from app.spec.values import Value


class Fix(Value):
    """Set a field to `value`, or just one line of it."""

    label: str
    field: str
    value: str
    line: int | None = None


class Finding(Value):
    severity: Literal["error", "warning", "info"]
    message: str
    field: str | None = None
    line: int | None = None
    fixes: tuple[Fix, ...] = ()


def error(message: str, field: str | None, *fixes: Fix, line: int | None = None) -> Finding:
    return Finding(severity="error", message=message, field=field, line=line, fixes=fixes)


def warning(message: str, field: str | None, *fixes: Fix, line: int | None = None) -> Finding:
    return Finding(severity="warning", message=message, field=field, line=line, fixes=fixes)


def info(message: str, field: str | None, *fixes: Fix, line: int | None = None) -> Finding:
    return Finding(severity="info", message=message, field=field, line=line, fixes=fixes)


def use(field: str, value: object, label: str | None = None) -> Fix:
    return Fix(label=label or f"Use {value}", field=field, value=str(value))


class Blocked(Invalid):
    def __init__(self, findings: Sequence[Finding]) -> None:
        first = errors_in(findings)[0]
        super().__init__(first.message, field=first.field)
        self.findings = findings

    def details(self) -> dict[str, object]:
        return {**super().details(), "findings": [f.model_dump() for f in self.findings]}


def errors_in(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity == "error"]


def validated[M: Value](model: type[M], data: Mapping[str, Any]) -> M:
    """The model, or `Blocked` with a finding for each field that is wrong."""
    try:
        return model.model_validate(data)
    except ValidationError as failure:
        raise Blocked([_from_pydantic(problem) for problem in failure.errors()[:50]]) from None


def _from_pydantic(problem: Mapping[str, Any]) -> Finding:
    field = ".".join(map(str, problem["loc"]))
    readings = getattr(problem.get("ctx", {}).get("error"), "readings", ())
    return error(explain(problem), field, *(use(field, reading) for reading in readings))
