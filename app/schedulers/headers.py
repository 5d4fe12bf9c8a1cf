"""A script's directives as a list of options, whatever their syntax."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from app.spec.findings import Finding, error

MOST_PROBLEMS = 50

Word = tuple[int, str]  # With the place where it stands.


@dataclass(frozen=True)
class Option:
    name: str
    value: str | None
    line: int = 0  # 0 for one that is not in the script.


@dataclass
class Header[OptionT: Option]:
    options: list[OptionT] = field(default_factory=list)
    problems: list[tuple[int, str]] = field(default_factory=list)

    def last(self, *names: str) -> OptionT | None:
        return next((option for option in reversed(self.options) if option.name in names), None)

    def effective(self) -> dict[str, OptionT]:
        """Of an option that is given twice, the last counts."""
        return {option.name: option for option in self.options}

    def value(self, name: str) -> str | None:
        option = self.last(name)
        return option.value if option else None

    def overruled(self) -> Iterator[tuple[OptionT, OptionT]]:
        """Each option to which a later line gives another value, with the one that counts."""
        last = self.effective()
        for option in self.options:
            if (winner := last[option.name]).line and winner.value != option.value:
                yield option, winner

    def errors(self, field: str) -> list[Finding]:
        return [error(message, field, line=line or None) for line, message in self.problems]
