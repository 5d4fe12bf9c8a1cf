"""Moving a script's options into a spec's fields, and the rest of it into the command."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from app.schedulers.base import Imported
from app.schedulers.headers import Header, Option
from app.spec.findings import Finding, validated
from app.spec.job import JobSpec
from app.spec.lifting import lift

# For each option that has a field to itself: the field, and how to convert the value.
Plain = Mapping[str, tuple[str, Callable[[str], str]]]


class Reader[OptionT: Option]:
    def __init__(self, header: Header[OptionT]) -> None:
        self.header = header
        self.left = header.effective()
        self.fields: dict[str, Any] = {}
        self.lines: dict[str, int] = {}
        self.notes: list[Finding] = []

    @property
    def spec(self) -> JobSpec:
        return JobSpec(command="true", **self.fields)

    def value(self, name: str) -> str:
        """Empty if the option is not among those left."""
        return (self.left[name].value or "") if name in self.left else ""

    def take(self, field: str, value: object, *options: str) -> bool:
        """Move options into a field, if the field can hold the value."""
        try:
            JobSpec.model_validate({"command": "true", field: value})
        except ValidationError:
            return False
        self.fields[field] = value
        for name in self.left.keys() & options:
            self.lines[field] = max(self.left.pop(name).line, self.lines.get(field, 0))
        return True

    def take_plain(self, plain: Plain) -> None:
        for name, (field, convert) in plain.items():
            if value := self.value(name):
                self.take(field, convert(value), name)

    def finish(
        self,
        script: str,
        directive_lines: Iterable[tuple[int, str]],
        further: list[str],
        findings: Sequence[Finding],
    ) -> Imported:
        # A line that could not be read whole stays, as a comment in the command.
        used = dict(directive_lines).keys() - dict(self.header.problems).keys()
        lines = enumerate(script.split("\n"), 1)
        body = "\n".join(line for number, line in lines if number not in used)
        fields = self.fields | {"directives": further}
        notes = [*self.notes, *lift(body, fields)]
        return Imported(validated(JobSpec, fields), findings, notes, self.lines)
