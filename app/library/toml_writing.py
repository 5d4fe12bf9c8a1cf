"""TOML in which shell reads as it was typed."""

import re
from collections.abc import Mapping

import tomlkit
from tomlkit.items import String, StringType, Trivia

_UNFIT_FOR_LITERAL = re.compile(r"'''|[\x00-\x08\x0b-\x1f\x7f]")


def dumps(table: Mapping[str, object]) -> str:
    return tomlkit.dumps({key: _readable(value) for key, value in table.items()})


def _readable(value: object) -> object:
    if isinstance(value, dict):
        return {key: _readable(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_readable, value))
    if not isinstance(value, str):
        return value
    if "\n" in value and not _UNFIT_FOR_LITERAL.search(value):
        return String(StringType.MLL, value, f"\n{value}", Trivia())
    is_literal = re.search(r'["\\]', value) and "'" not in value and value.isprintable()
    return tomlkit.string(value, literal=bool(is_literal))
