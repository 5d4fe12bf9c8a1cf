"""The composer's fields that hold one item a line, read as people type them and written back.

Each reader raises ValueError with a message that names the line.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from app.spec.arrays import MOST_TASKS

_QUOTED = r""""(?:\\.|[^"\\])*"|'[^']*'"""


def read_lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


def read_words(text: str) -> list[str]:
    return re.sub(r"\bmodule +(load|add)\b|,", " ", text).split()


def read_variables(text: str) -> dict[str, str]:
    return {name: _unquoted(value) for name, value in _assignments(text, "=")}


def write_variables(variables: dict[str, str]) -> str:
    return "\n".join(
        f"{name}={_quoted(value, r'[!-~]+( [!-~]+)*')}" for name, value in variables.items()
    )


def read_grid(text: str) -> dict[str, list[str]]:
    return {name: read_values(name, values) for name, values in _assignments(text, "=:")}


def write_grid(grid: dict[str, list[str]]) -> str:
    return "\n".join(f"{name} = {write_values(values)}" for name, values in grid.items())


def write_values(values: list[str]) -> str:
    return ", ".join(_quoted(value, r"[\w/+-]+(\.[\w/+-]+)*") for value in values)


def read_binds(text: str) -> list[dict[str, Any]]:
    binds = []
    for line in read_lines(text):
        source, *rest = re.sub(r"^(--bind|-B)[= ]+| *\\$", "", line).split(":")
        mode = rest.pop() if rest and rest[-1] in ("ro", "rw") else None
        if len(rest) > 1:
            raise ValueError(f"Write “{line}” as source:target, with :ro to make it read-only.")
        target = rest[0] if rest and rest[0] else None
        binds.append({"source": source, "target": target, "read_only": mode == "ro"})
    return binds


def write_binds(binds: list[dict[str, Any]]) -> str:
    return "\n".join(
        ":".join(filter(None, (bind["source"], bind["target"], bind["read_only"] and "ro")))
        for bind in binds
    )


def _assignments(text: str, signs: str) -> Iterator[tuple[str, str]]:
    seen = set()
    for line in read_lines(text):
        if line.startswith("#"):
            continue
        match = re.fullmatch(rf"(?:export +)?([^{signs}]+)[{signs}](.*)", line, re.DOTALL)
        if not match:
            raise ValueError(f"“{line[:60]}” needs a name and an equals sign.")
        if (name := match[1].strip()) in seen:
            raise ValueError(f"{name} is set twice.")
        seen.add(name)
        yield name, match[2].strip()


def read_values(name: str, text: str) -> list[str]:
    if text[:1] + text[-1:] in ("()", "[]", "{}"):
        text = text[1:-1].strip()
    if span := re.fullmatch(r"([0-9]{1,9}) *\.\. *([0-9]{1,9})", text):
        width = len(span[1]) if span[1].startswith("0") else 0
        return [f"{n:0{width}}" for n in range(int(span[1]), int(span[2]) + 1)[: MOST_TASKS + 1]]
    unquoted = re.sub(_QUOTED, "", text)
    if re.search(r"[0-9] *\.\.\.? *-?[0-9]", unquoted):
        raise ValueError(f"{name}: a range is of whole numbers and stands alone, as in 1..5.")
    spaced = re.split(r"[\s;]+", unquoted)
    odd = next((word for word in spaced if re.fullmatch(r"\d+,\d+,?", word)), None)
    if odd and len(spaced) > 1:
        raise ValueError(f"{name}: is {odd} one value or two? Write decimals with a point.")
    if re.search("['\"]", "".join(spaced)):
        raise ValueError(f"{name}: a quotation mark is never closed.")
    return [_unquoted(word) for word in re.findall(rf"{_QUOTED}|[^\s,;]+", text)]


def _quoted(value: str, plain: str) -> str:
    is_plain = re.fullmatch(plain, value) and not re.fullmatch(_QUOTED, value)
    return value if is_plain else json.dumps(value, ensure_ascii=not value.isprintable())


def _unquoted(text: str) -> str:
    if not re.fullmatch(_QUOTED, text):
        return text
    try:
        return str(json.loads(text))
    except ValueError:
        return text[1:-1]
