"""What a script's directives mean for the portal, and which of them bsub would not take."""

import contextlib
import posixpath
import re
from collections.abc import Iterable, Iterator

from app.schedulers.base import Batch, Plan
from app.schedulers.headers import Option
from app.schedulers.lsf.directives import FIRST_TASK
from app.schedulers.lsf.options import INTERACTIVE, STDERR, STDOUT, read_script, split_name
from app.schedulers.lsf.units import read_time
from app.spec import naming
from app.spec.arrays import Array
from app.spec.findings import Finding, error, warning
from app.spec.shell import VARIABLE
from app.spec.site import Target

_CANNOT_FOLLOW = {
    **dict.fromkeys(INTERACTIVE, "needs a terminal"),
    "-K": "makes bsub wait for the job's end",
    "-pack": "submits other jobs",
    "-h": "submits nothing",
    "-V": "submits nothing",
}


def read(batch: Batch, target: Target) -> Plan:
    header = read_script(batch.script, batch.options)
    name, tasks = split_name(header.value("-J") or "")
    array = None
    with contextlib.suppress(ValueError):
        array = str(Array.parse(tasks or ""))
    folder = target.expand(batch.folder).replace("%", "%%")
    folder = posixpath.join(folder, header.value("-cwd") or "")

    def log(option: Option | None, default: str) -> str:
        path = target.with_variables((option and option.value) or default)
        path = target.expand(path) if path.startswith("~") else posixpath.join(folder, path)
        return f"{path}%J.out" if path.endswith("/") else path

    stdout = log(header.last(*STDOUT), "lsf.o%J.%I" if array else "lsf.o%J")
    stderr = log(header.last(*STDERR), stdout)
    findings = [*header.errors("script"), *refusals(header.effective().values())]
    if variable := VARIABLE.search(f"{stdout} {stderr}"):
        message = f"A log's path cannot hold {variable[0]}. Write it out, or use %J and %I."
        findings.append(error(message, "script"))
    if re.search(r"(?m)^#SBATCH", batch.script) and not header.options:
        message = "#SBATCH lines do nothing here. Import the script to have them translated."
        findings.append(warning(message, None))
    return Plan(name or naming.after_script(batch.script), stdout, stderr, array, findings)


def refusals(options: Iterable[Option]) -> Iterator[Finding]:
    for option in options:
        variable = VARIABLE.search(option.value or "")
        if message := _refusal(option.name, option.value or ""):
            yield error(message, "script", line=option.line or None)
        elif variable and option.name not in (*STDOUT, *STDERR):
            message = f"LSF does not expand {variable[0]} in a directive."
            yield warning(message, "script", line=option.line or None)


def _refusal(name: str, value: str) -> str | None:
    if why := _CANNOT_FOLLOW.get(name):
        return f"Remove {name}: it {why}."
    if name == "-W" and read_time(value.partition("/")[0]) is None:
        return f"bsub refuses the time “{value}”. It takes hours and minutes, such as 4:00."
    if name == "-n" and not re.fullmatch(r"[0-9]+(,[0-9]+)?", value):
        return f"-n needs a number, and not “{value}”."
    if name == "-J" and (tasks := split_name(value)[1]) is not None:
        try:
            return "LSF numbers tasks from 1." if Array.parse(tasks).tasks[0] < FIRST_TASK else None
        except ValueError as problem:
            return str(problem)
    return None
