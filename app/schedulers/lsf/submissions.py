"""What goes to bsub, and what its answer means.

LSF keeps a job's output in a spool until the job ends, and passes no arguments to a script on its
standard input. So bsub gets the script's options as arguments, and as the job a single line, which
starts the script with its output already in the logs. LSF's own report goes beside the script.
"""

import posixpath
import re
from collections.abc import Sequence

from app.remote.commands import Command, Result
from app.schedulers.base import Batch
from app.schedulers.dependencies import Dependency
from app.schedulers.headers import Option
from app.schedulers.lsf import plan
from app.schedulers.lsf.options import (
    STDERR,
    STDOUT,
    Header,
    as_arguments,
    as_directives,
    read_script,
)
from app.schedulers.refusals import Advice, explain_refusal
from app.schedulers.reports import MARKER_PREFIX, Accepted, Refused
from app.spec import naming, shell
from app.spec.site import Target

_ACCEPTED = re.compile(r"(?m)^Job <([1-9][0-9]*)> is submitted.*$")
# Exit code 255 alone says nothing: only these words prove that there is no job.
_REFUSED = re.compile(r"(?i)job not submitted|non-LSF host rejected|bsub: not found")
# After these, the master may have the job although bsub gave up.
_UNSURE = re.compile(r"(?i)timed? ?out|LSF library call|library error|I/O operation|end of file")

_REFUSALS: tuple[Advice, ...] = (
    ("No such queue|use the queue|ueue has been closed", "partition", "Choose another queue."),
    ("Too many (processors|tasks)", "cpus", "The queue allows fewer CPUs. Ask for fewer."),
    ("RUNLIMIT", "time", "The time limit is longer than the queue allows. Set a shorter one."),
    ("MEMLIMIT", "memory", "The queue allows less memory. Ask for less."),
    ("[Uu]ser group|[Pp]roject", "account", "The cluster needs an account that you belong to."),
    ("rray index", "array", "The array's numbers go beyond what the cluster allows."),
    ("No matching job|ependency", None, "LSF does not know a job that this one should wait for."),
    ("GPU", "gpus.model", "The site may want GPUs asked for in another way: see its profile."),
    (
        "rusage|section|resource req",
        None,
        "The site may name a resource otherwise: see its profile.",
    ),
    ("non-LSF host", None, "LSF is not taking jobs from this host just now. Try again later."),
    ("bsub: not found", None, "LSF's commands are not on your PATH there. Load them in ~/.bashrc."),
)

_CONDITIONS = {"success": "done({0})", "end": "ended({0})", "failure": "exit({0})"}
_ARRAY_CONDITIONS = {
    "success": "numdone({0},*)",
    "end": "numended({0},*)",
    "failure": "numended({0},*) && numexit({0},>0)",
}
_PLACEHOLDERS = {"%J": '"$LSB_JOBID"', "%I": '"${LSB_JOBINDEX:-0}"', "%%": "%"}


def dependency_options(batch: Batch, dependencies: Sequence[Dependency]) -> list[str]:
    own = read_script(batch.script, batch.options).value("-w")
    conditions = [f"({own})"] if own else []
    for parent in dependencies:
        forms = _ARRAY_CONDITIONS if parent.is_array else _CONDITIONS
        conditions.append(forms[parent.on].format(parent.scheduler_id))
    # Without -ti, a job whose condition can no longer be met waits for ever.
    return as_directives([Option("-w", " && ".join(conditions)), Option("-ti", None)])


def command(batch: Batch, path: str, marker: str, target: Target) -> Command:
    header = read_script(batch.script, batch.options)
    description = " ".join(filter(None, [header.value("-Jd"), MARKER_PREFIX + marker]))
    ours = [
        # Left to itself, LSF names a job by its whole text.
        Option("-J", header.value("-J") or naming.after_script(batch.script)),
        Option("-Jd", description),
        Option("-o", posixpath.join(posixpath.dirname(path), "report-%I.txt")),
    ]
    replaced = ("-J", "-Jd", *STDOUT, *STDERR)
    options = [*(o for name, o in header.effective().items() if name not in replaced), *ours]
    job = f"#!/bin/bash\n{_start(batch, path, header, target)}"
    argv = ["bash", "-c", 'exec bsub "${@:2}" <<<"$1"', "submit", job, *as_arguments(options)]
    return Command(argv, batch.env, "BSUB_QUIET2?", batch.folder, limit=65536)


def _start(batch: Batch, path: str, header: Header, target: Target) -> str:
    # The script is not executable, so its first line is read here as the kernel would.
    shebang = batch.script.partition("\n")[0].removeprefix("#!").split(maxsplit=1)
    words = [*map(str.strip, shebang or ["/bin/bash"]), path, *batch.arguments]
    logs = plan.read(batch, target)
    stdout = _redirection(header.last(*STDOUT), logs.stdout)
    stderr = (
        ">&1" if logs.stderr == logs.stdout else _redirection(header.last(*STDERR), logs.stderr)
    )
    # The portal makes the logs' folders, except those that are named after the job's id.
    folders = dict.fromkeys(map(posixpath.dirname, (logs.stdout, logs.stderr)))
    making = "".join(f"mkdir -p {_filled(folder)}; " for folder in folders if "%" in folder)
    return f"{making}exec {' '.join(map(shell.word, words))} {stdout} 2{stderr}"


def _redirection(option: Option | None, pattern: str) -> str:
    overwrites = option and option.name in ("-oo", "-eo")
    return (">" if overwrites else ">>") + _filled(pattern)


def _filled(pattern: str) -> str:
    parts = filter(None, re.split(r"(%.)", pattern))
    return "".join(_PLACEHOLDERS.get(part) or shell.word(part) for part in parts)


def read(result: Result) -> Accepted | Refused | None:
    said = re.sub(r"(?m)^.*(Please wait|Still trying).*$", "", f"{result.stdout}\n{result.stderr}")
    if ids := _ACCEPTED.findall(said):
        return Accepted(ids[-1], notice=_ACCEPTED.sub("", said).strip() or None)
    if result.cut or _UNSURE.search(said) or not _REFUSED.search(said):
        return None
    return explain_refusal("LSF", said.strip(), _REFUSALS)
