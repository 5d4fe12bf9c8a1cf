"""What checking a job turns up. Errors block its submission; the rest do not."""

from collections.abc import Iterable, Sequence
from typing import Literal

from app.errors import Invalid
from app.spec.values import Value


class Finding(Value):
    severity: Literal["error", "warning", "info"]
    message: str
    field: str | None = None
    line: int | None = None


class Blocked(Invalid):
    def __init__(self, findings: Sequence[Finding]) -> None:
        first = errors_in(findings)[0]
        super().__init__(first.message, field=first.field)
        self.findings = findings

    def details(self) -> dict[str, object]:
        return {**super().details(), "findings": [f.model_dump() for f in self.findings]}


def errors_in(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity == "error"]
