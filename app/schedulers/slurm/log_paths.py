"""Filling in the placeholders of --output and --error, which Slurm's tools leave half done."""

import re

from app.schedulers.base import LogOwner

_NOT_AN_ARRAY = 4294967294


def fill(pattern: str, owner: LogOwner) -> str | None:
    if "\\" in pattern:
        return pattern.replace("\\", "")  # A backslash switches placeholders off.
    own_id = owner.scheduler_id if owner.task is None else owner.own_id
    task = _NOT_AN_ARRAY if owner.task is None else owner.task
    numbers = {
        "A": owner.scheduler_id,
        "a": owner.scheduler_id and str(task),
        "b": owner.scheduler_id and str(task % 10),
        "j": own_id,
        "J": own_id,
        "n": "0",
        "t": "0",
    }
    words = {"%": "%", "s": "batch", "u": owner.user, "x": owner.name, "N": first_node(owner.nodes)}

    parts = []
    for literal, width, letter in re.findall(r"(?s)([^%]+|%$)|%([0-9]{0,2})(.)", pattern):
        if letter in numbers:
            number = numbers[letter]
            parts.append(number and number.zfill(min(int(width or 0), 10)))
        else:
            parts.append(literal or words.get(letter, f"%{width}{letter}"))
    return None if None in parts else "".join(map(str, parts))


def first_node(nodes: str | None) -> str | None:
    """The first host of a list such as eu-g[3-5,9],eu-c1."""
    return nodes and re.sub(r"\[([0-9]+)[^]]*]", r"\1", nodes).partition(",")[0]
