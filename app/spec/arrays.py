"""Task ranges in the form that schedulers share: 1-9:2,20%5."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

MOST_TASKS = 100_000

_RANGE = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9})(?::([1-9][0-9]{0,8}))?)?")


@dataclass(frozen=True)
class Array:
    tasks: tuple[int, ...]
    throttle: int | None = None

    @classmethod
    def parse(cls, text: str) -> Array:
        compact = re.sub(r"\s*([-,:%])\s*", r"\1", text.strip().replace("\N{EN DASH}", "-"))
        ranges, percent, throttle = re.sub(r"[][]", "", compact).partition("%")
        if percent and not re.fullmatch(r"[0-9]{1,9}", throttle):
            raise ValueError("After % comes how many tasks may run at once, as in 1-50%5.")
        spans: list[range] = []
        listed = 0
        for part in ranges.split(","):
            if not (match := _RANGE.fullmatch(part)):
                raise ValueError("Write task numbers such as 1-50, 0-9:3 or 1,4,7.")
            span = range(int(match[1]), int(match[2] or match[1]) + 1, int(match[3] or 1))
            if not span:
                raise ValueError(f"The range {part} runs backwards.")
            if (listed := listed + len(span)) > MOST_TASKS:
                raise ValueError(f"An array may have at most {MOST_TASKS:,} tasks.")
            spans.append(span)
        return cls(tuple(sorted(set(chain(*spans)))), int(throttle or 0) or None)

    def __str__(self) -> str:
        return format_tasks(self.tasks) + (f"%{self.throttle}" if self.throttle else "")


@lru_cache(maxsize=32)
def parse_tasks(text: str | None) -> tuple[int, ...]:
    return Array.parse(text).tasks if text else ()


def format_tasks(tasks: Iterable[int]) -> str:
    ordered = sorted(tasks)
    if len(ordered) > 3 and (step := ordered[1] - ordered[0]) > 1:
        evenly = range(ordered[0], ordered[-1] + 1, step)
        if len(evenly) == len(ordered) and list(evenly) == ordered:
            return f"{ordered[0]}-{ordered[-1]}:{step}"
    spans: list[list[int]] = []
    for task in ordered:
        if spans and spans[-1][1] == task - 1:
            spans[-1][1] = task
        else:
            spans.append([task, task])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in spans)
