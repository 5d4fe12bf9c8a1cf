"""Working out how a job was submitted from a shell. Slurm keeps its words, but not their quotes."""

import contextlib
import posixpath
import re
import shlex
from dataclasses import replace

from app.errors import Invalid
from app.schedulers.base import CommandLine
from app.schedulers.reports import Trail
from app.schedulers.slurm import command_lines

# These tied the job to its moment, or to the shell that submitted it.
_PASSING = ("--dependency", "--begin", "--hold", "--wait", "--quiet", "--comment=batchdeck:")


def retrace(trail: Trail) -> CommandLine:
    before, *wrapped = re.split(r" --wrap[= ]", trail.line or "", maxsplit=1)
    program, *words = before.split() or [""]
    call = CommandLine([])
    if posixpath.basename(program) == "sbatch":
        with contextlib.suppress(Invalid):
            call = command_lines.read(shlex.join(["sbatch", *words])) or call
        # A word with a dash could be the command's own, or one more option for sbatch.
        if wrapped and " -" not in wrapped[0]:
            call = replace(call, command=wrapped[0])
    if trail.command and trail.is_batch:
        path, *arguments = trail.command.split(" ")
        call = replace(call, path=path, arguments=arguments)
    return replace(
        call,
        path=call.path and posixpath.join(trail.folder or "", call.path),
        directives=[line for line in call.directives if not line.startswith(_PASSING)],
    )
