"""Reading an sbatch, srun or salloc command as someone would type it into a shell."""

import shlex

from app.errors import Invalid
from app.schedulers.base import CommandLine
from app.schedulers.slurm.options import Header, read_options
from app.schedulers.typed import interactive_session, read_call

# What srun takes for its step, and sbatch does not. The options have a value, and the flags none.
_STEP_OPTIONS = ("--mpi", "--cpu-bind", "--task-prolog", "--task-epilog")
_STEP_FLAGS = (
    "-l",
    "-u",
    "-K",
    "-E",
    "-X",
    "--pty",
    "--label",
    "--unbuffered",
    "--kill-on-bad-exit",
    "--overlap",
)


def read(text: str) -> CommandLine | None:
    if not (call := read_call(text, "sbatch", "srun", "salloc")):
        return None
    if call.program == "sbatch":
        call, _ = call.split_at_operator()
    program, words, step = call.program, call.words, []
    header = Header()
    while program == "srun" and (position := _first_step_option(words)) is not None:
        taken = 2 if words[position][1] in _STEP_OPTIONS else 1
        step += [word for _, word in words[position : position + taken]]
        del words[position : position + taken]
    operands = read_options(words, header)
    if header.problems:
        raise Invalid(header.problems[0][1], field="script")

    options = header.effective()
    wrapped = options.pop("wrap", None)
    options.pop("parsable", None)
    directives = [option.written for option in options.values()]
    if program == "sbatch":
        if wrapped and operands:
            raise Invalid("Put all of the command after --wrap in quotation marks.", field="script")
        if wrapped or not operands:
            return CommandLine(directives, command=(wrapped and wrapped.value) or "")
        return CommandLine(directives, path=operands[0][1], arguments=[w for _, w in operands[1:]])

    command = call.text[operands[0][0] :] if operands else ""
    if "--pty" in step or not command:
        return interactive_session(directives)
    start = shlex.join(["srun", *step]) if program == "srun" else ""
    return CommandLine(directives, command=f"{start} {command}".strip())


def _first_step_option(words: list[tuple[int, str]]) -> int | None:
    for position, (_, word) in enumerate(words):
        is_step = word in _STEP_FLAGS or word.partition("=")[0] in _STEP_OPTIONS
        # After the command's name, such a word is the command's own.
        if is_step and not read_options(words[:position], Header()):
            return position
    return None
