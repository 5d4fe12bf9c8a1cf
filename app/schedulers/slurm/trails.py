"""Working out how a job was submitted from a shell. Slurm keeps its words, but not their quotes."""

import contextlib
import posixpath
import re
import shlex
from dataclasses import replace

from app.errors import Invalid
from app.schedulers.base import CommandLine
from app.schedulers.reports import MARKER_PREFIX, Trail
from app.schedulers.slurm import command_lines
from app.schedulers.slurm.options import Option
from app.spec.findings import warning

_OUR_COMMENT = f"--comment={MARKER_PREFIX}"
# These tied the job to its moment, or to the shell that submitted it.
_PASSING = ("--dependency", "--begin", "--hold", "--wait", "--quiet", _OUR_COMMENT)
_UNSURE = warning("Some options of the job's command line could not be read.", None)
MOST_WORDS = 200


def retrace(trail: Trail) -> CommandLine:
    """With a finding if options may be missing."""
    before, *wrapped = re.split(r" --wrap[= ]", trail.line or "", maxsplit=1)
    program, *words = before.split() or [""]
    script = trail.command.split(" ") if trail.command and trail.is_batch else []
    if posixpath.basename(program) != "sbatch" or len(words) > MOST_WORDS:
        call = CommandLine([], findings=[_UNSURE])
    elif script or wrapped or trail.is_batch:  # It is known where the options end.
        call = _options(words[: len(words) - len(script)])
    else:
        call = _read(words)

    # A word with a dash could be the command's own, or one more option for sbatch.
    if wrapped and " -" in wrapped[0]:
        call = replace(call, findings=[_UNSURE])
    elif wrapped:
        call = replace(call, command=wrapped[0])

    options = {line.partition("=")[0]: line for line in call.directives}
    if script:
        call = replace(call, path=script[0], arguments=script[1:])
    elif "--chdir" in options and not (call.path or "").startswith("/"):
        call = replace(call, path=None)  # It started from a folder that is not on record.
    if "--chdir" in options and trail.folder:
        options["--chdir"] = Option("chdir", trail.folder).written
    if trail.name and trail.name.isprintable():  # By default, a job is named after its file.
        options["--job-name"] = Option("job-name", trail.name).written
    return replace(
        call,
        path=call.path and posixpath.join(trail.folder or "", call.path),
        directives=[line for line in options.values() if not line.startswith(_PASSING)],
    )


def _read(words: list[str]) -> CommandLine:
    with contextlib.suppress(Invalid):
        return command_lines.read(shlex.join(["sbatch", *words])) or CommandLine([])
    return CommandLine([], findings=[_UNSURE])


def _options(words: list[str]) -> CommandLine:
    """Words that are all options, so a stray one is the rest of a value that had a space in it."""
    while (call := _read(words)).path is not None:
        if (stray := len(words) - len(call.arguments) - 1) < 1:
            return CommandLine([], findings=[_UNSURE])
        words = [*words[: stray - 1], " ".join(words[stray - 1 : stray + 1]), *words[stray + 1 :]]
    return call
