"""Reading a bsub command as someone would type it into a shell."""

import re
import shlex
from collections.abc import Iterator, Sequence

from app.errors import Invalid
from app.schedulers.base import CommandLine
from app.schedulers.headers import Word
from app.schedulers.lsf.options import INTERACTIVE, as_directives, read_options
from app.schedulers.typed import Call, interactive_session, read_call
from app.spec.findings import Finding, warning
from app.spec.shell import VARIABLE
from app.spec.site import PATH_VARIABLES

_SHELL = re.compile(r"(\S*/)?(ba|z|t?c|k)?sh( -[il])*")
_OPERATOR = re.compile(r"[0-9]?[<>|&;]{1,2}[0-9]?")
_SINGLE_QUOTED = r"'[^']*'"
_DOUBLE_QUOTED = r'"(?:\\.|[^"\\])*"'


def read(text: str) -> CommandLine | None:
    if not (whole := read_call(text, "bsub")):
        return None
    call, rest = whole.split_at_operator()
    script = None
    if rest.startswith("<") and (after := Call("", rest[1:]).split_at_operator()[0].words):
        script = after[0][1]
    try:
        options, operands = read_options(call.words)
    except ValueError as problem:
        raise Invalid(str(problem), field="script") from None

    latest = {option.name: option for option in options}
    directives = as_directives(o for name, o in latest.items() if name not in (*INTERACTIVE, "-K"))
    if not operands and script:
        return CommandLine(directives, path=script)
    typed = call.text[operands[0][0] :] if operands else ""
    if latest.keys() & INTERACTIVE and (not typed or _SHELL.fullmatch(typed)):
        return interactive_session(directives)

    command = _for_one_shell(typed)
    # bsub hands the words to a second shell, so one quoted word is a whole command.
    if len(operands) == 1:
        command = shlex.split(command)[0]
    notes = [*_notes(call, rest), *_quoted_operators(operands)]
    return CommandLine(directives, command, findings=notes)


def _for_one_shell(command: str) -> str:
    """Undo the escapes that saved `$LSB_JOBINDEX` for the job's own shell."""
    return re.sub(
        rf"{_SINGLE_QUOTED}|{_DOUBLE_QUOTED}|\\.",
        lambda piece: piece[0] if piece[0][0] == "'" else re.sub(r"\\([$`])", r"\1", piece[0]),
        command,
    )


def _quoted_operators(operands: Sequence[Word]) -> Iterator[Finding]:
    for word in dict.fromkeys(word for _, word in operands if _OPERATOR.fullmatch(word)):
        message = f"{word} is quoted, so the program gets it. Unquote it if it is for the shell."
        yield warning(message, "command")


def _notes(call: Call, rest: str) -> Iterator[Finding]:
    pieces = re.findall(rf"{_SINGLE_QUOTED}|({_DOUBLE_QUOTED}|\\.|[^'\"\\]+)", call.text)
    expanded = re.sub(r"\\.", "", " ".join(pieces))
    names = dict.fromkeys(bare or braced for bare, braced in VARIABLE.findall(expanded))
    if unset := [f"${name}" for name in names if name not in ("HOME", "USER", *PATH_VARIABLES)]:
        message = f"The shell that ran bsub filled in {', '.join(unset)}. Write in what is meant."
        yield warning(message, "command")
    if rest and "submitted" not in rest:  # Picking the id out of the answer is no loss.
        yield warning(f"“{rest[:60]}” applied to bsub and not to the job, so it is left out.", None)
