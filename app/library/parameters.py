"""What a template asks of whoever runs it. Each answer reaches the job as a variable."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, StringConstraints, ValidationInfo, field_validator

from app.spec.findings import Blocked, error
from app.spec.values import Line, Value, VariableName, matching

Kind = Literal["text", "number", "choice", "switch", "path"]
# Several values make a sweep.
Answers = Mapping[str, str | Sequence[str]]

_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_ON, _OFF = ("on", "true", "yes", "1"), ("off", "false", "no", "0", "")

Answer = Annotated[
    str,
    StringConstraints(max_length=4096),
    BeforeValidator(lambda value: ("off", "on")[value] if isinstance(value, bool) else value),
]
_Sentence = Annotated[
    str,
    StringConstraints(strip_whitespace=True, max_length=500),
    matching(r"[^\x00-\x1f\x7f]*", "This must be one line of text."),
]


class Parameter(Value):
    name: Annotated[VariableName, StringConstraints(max_length=100)]
    kind: Kind = "text"
    choices: list[Line] = Field(default=[], max_length=200, validate_default=True)
    default: Answer = ""
    help: _Sentence = ""

    @field_validator("choices")
    @classmethod
    def _only_for_a_choice(cls, choices: list[str], given: ValidationInfo) -> list[str]:
        if (given.data.get("kind") == "choice") != bool(choices):
            raise ValueError("Only a choice has choices." if choices else "List the choices.")
        return list(dict.fromkeys(choices))

    @field_validator("default")
    @classmethod
    def _is_of_its_kind(cls, default: str, given: ValidationInfo) -> str:
        if default and {"kind", "choices"} <= given.data.keys():
            _read(given.data["kind"], given.data["choices"], default)
        return default

    @property
    def initial(self) -> str:
        """What its field holds at first. A number or a path without one must be given."""
        if self.kind == "switch":
            return "on" if self.read(self.default) else "off"
        return self.default.strip() or next(iter(self.choices), "")

    def read(self, typed: str) -> str:
        """The variable's value, or ValueError."""
        return _read(self.kind, self.choices, typed)


def _read(kind: Kind, choices: Sequence[str], typed: str) -> str:
    if re.search(r"[\x00-\x1f\x7f]", text := typed.strip()):
        raise ValueError("This must be one line of text.")
    if kind == "switch":
        if text.lower() not in (*_ON, *_OFF):
            raise ValueError(f"“{text[:40]}” is neither on nor off.")
        return "1" if text.lower() in _ON else ""  # Empty, for ${NAME:+--flag}.
    if not text and kind != "text":
        raise ValueError(f"Enter a {kind}.")
    if kind == "number" and not _NUMBER.fullmatch(text):
        raise ValueError(f"“{text[:40]}” is not a number. Write it like 32, 0.5 or 1e-4.")
    if kind == "choice" and text not in choices:
        raise ValueError(f"“{text[:40]}” is not one of {', '.join(choices)}.")
    return text


def settle(parameters: Sequence[Parameter], answers: Answers) -> dict[str, list[str]]:
    """Each parameter's values, with defaults for those that were not answered."""
    names = [parameter.name for parameter in parameters]
    problems = [
        error(f"There is no parameter {name}. It has {', '.join(names) or 'none'}.", field_of(name))
        for name in answers
        if name not in names
    ]
    settled = {}
    for parameter in parameters:
        answer = answers.get(parameter.name, parameter.initial)
        try:
            if not (typed := [answer] if isinstance(answer, str) else answer):
                raise ValueError("Give the values to sweep over.")
            settled[parameter.name] = [parameter.read(text) for text in typed]
        except ValueError as problem:
            problems.append(error(f"{parameter.name}: {problem}", field_of(parameter.name)))
    if problems:
        raise Blocked(problems)
    return settled


def field_of(name: str) -> str:
    return f"values.{name}"
