"""The difference between two texts, line by line."""

import difflib
from dataclasses import dataclass
from typing import Literal

MOST_LINES = 3000  # The matching can take quadratic time.


@dataclass(frozen=True)
class Line:
    kind: Literal["same", "removed", "added", "gap"]
    text: str = ""


def diff(before: str, after: str, context: int = 3) -> list[Line]:
    """Empty if they are the same. Longer texts are shown as one replaced by the other."""
    old, new = before.splitlines(), after.splitlines()
    if old != new and max(len(old), len(new)) > MOST_LINES:
        return [Line("removed", "\n".join(old)), Line("added", "\n".join(new))]
    lines: list[Line] = []
    for group in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(context):
        lines += [Line("gap")] * bool(lines)
        for action, old_start, old_end, new_start, new_end in group:
            if action == "equal":
                lines += [Line("same", text) for text in old[old_start:old_end]]
            else:
                lines += [Line("removed", text) for text in old[old_start:old_end]]
                lines += [Line("added", text) for text in new[new_start:new_end]]
    return lines
