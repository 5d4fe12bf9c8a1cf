"""Finding the Python error that a log ends in."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

_OPENING = "Traceback (most recent call last):"
_CHAINED = re.compile(r"During handling of the above exception|was the direct cause of the foll")
# Launchers and loggers put these before each line, as in "[rank1]: " or "0: ".
_PREFIX = r"(?:\[[^]]{1,40}]: ?| *[0-9]+: )*"
_RAISED = re.compile(rf"{_PREFIX}((?:\w+\.)+\w+|[A-Z]\w*)(?::|$)")
_UNPARSED = re.compile(rf"{_PREFIX}((?:Syntax|Indentation|Tab)Error): ")  # These have no opening.
# These only report that another process failed, whose own traceback came before.
_ECHOES = re.compile(r"ChildFailed|Process(Raised|Exited)|CalledProcess|Dist(Backend|Network)")
LONGEST_WRAPPER = 40  # Lines that such a report adds.


@dataclass(frozen=True)
class Error:
    start: int
    raised_at: int
    name: str

    @property
    def is_echo(self) -> bool:
        return bool(_ECHOES.search(self.name))


def final(lines: Sequence[str], *, within: int) -> Error | None:
    """The last error, if it is `within` that many lines of the end, with those that led to it."""
    errors = list(_errors(lines))
    if not errors:
        return None
    last = errors.pop()
    if len(lines) - last.raised_at > within + LONGEST_WRAPPER * last.is_echo:
        return None
    while errors:
        if last.is_echo and last.start - errors[-1].raised_at <= LONGEST_WRAPPER:
            last = errors.pop()
        elif _CHAINED.search(lines[last.start - 1]):
            last = replace(last, start=errors.pop().start)
        else:
            break
    return last


def _errors(lines: Sequence[str]) -> Iterator[Error]:
    start = None
    for position, line in enumerate(lines):
        if line.endswith(_OPENING):
            is_harmless = position and "Exception ignored" in lines[position - 1]
            start = None if is_harmless else position
        elif start is not None and (raised := _RAISED.match(line)):
            name = raised[1].rpartition(".")[2]
            yield Error(start, position, name if name[0].isupper() else raised[1])
            start = None
        elif unparsed := _UNPARSED.match(line):
            yield Error(position, position, unparsed[1])
