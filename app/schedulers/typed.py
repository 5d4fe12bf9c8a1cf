"""A submit command as someone typed it into a shell, or copied it from a guide."""

import re
import shlex
from dataclasses import dataclass

from app.errors import Invalid
from app.schedulers.base import CommandLine
from app.schedulers.headers import Word
from app.spec.findings import warning

_PROMPT = r"(?:\[[^]\n]*\]|[\w.-]+@\S+?)?\$ +"
_QUOTED = r"""\\.|"(?:\\.|[^"\\])*"|'[^']*'"""
_WORD = re.compile(rf"""(?:{_QUOTED}|[^\s"'\\])+""")


@dataclass(frozen=True)
class Call:
    program: str
    text: str  # All that follows the program, up to a comment.

    @property
    def words(self) -> list[Word]:
        """Each keeps its position, so that a command can be taken exactly as it was typed."""
        return [(match.start(), shlex.split(match[0])[0]) for match in _WORD.finditer(self.text)]

    def split_at_operator(self) -> tuple[Call, str]:
        """The call alone, and what the shell keeps for itself: a pipe or a redirection."""
        own = re.match(rf"""(?:{_QUOTED}|\$\([^()]*\)|(?! [0-9]>)[^|&;<>"'\\])*""", self.text)
        end = own.end() if own else 0
        return Call(self.program, self.text[:end].rstrip()), self.text[end:].strip()


def read_call(text: str, *programs: str) -> Call | None:
    """None unless the text is one call of one of the programs."""
    line = re.sub(r"\s*\\\n\s*", " ", text.strip())
    if captured := re.fullmatch(r"\w+=(?:\$\((.*)\)|`(.*)`)", line):  # As in JOBID=$(...).
        line = captured[1] or captured[2] or ""
    if not (call := re.fullmatch(rf"(?:{_PROMPT})?({'|'.join(programs)})(?: +(.*))?", line)):
        return None
    rest = call[2] or ""
    comment = next((word for word in _WORD.finditer(rest) if word[0].startswith("#")), None)
    rest = rest[: comment.start()].rstrip() if comment else rest
    if _WORD.sub("", rest).strip():
        raise Invalid("A quotation mark in that command is never closed.", field="script")
    return Call(call[1], rest)


def interactive_session(directives: list[str]) -> CommandLine:
    note = warning("That was an interactive session. Enter what the job should run.", "command")
    return CommandLine(directives, command="# What you would type there", findings=[note])
