"""What a script's directives mean for the portal: its name, logs and tasks."""

import posixpath
import re
from collections.abc import Iterator

from app.schedulers.base import Plan
from app.schedulers.slurm.options import Header, read_script
from app.spec.arrays import Array
from app.spec.findings import Finding
from app.spec.site import Target

_CANNOT_FOLLOW = {
    "wait": "makes sbatch wait for the job's end",
    "test-only": "submits nothing",
    "wrap": "replaces the script",
    "clusters": "sends the job to another cluster",
    "quiet": "hides the job's id",
    "help": "submits nothing",
    "usage": "submits nothing",
    "version": "submits nothing",
}


def read(script: str, target: Target) -> Plan:
    header = read_script(script)
    problems = [*header.problems, *_problems(header)]
    array = None
    if option := header.last("array"):
        try:
            array = str(Array.parse(option.value or ""))
        except ValueError as error:
            problems.append((option.line, str(error)))

    folder = posixpath.join(target.home or "", header.value("chdir") or "").replace("%", "%%")
    stdout = header.value("output") or ("slurm-%A_%a.out" if array else "slurm-%j.out")
    return Plan(
        name=header.value("job-name") or "job.sh",
        stdout=posixpath.join(folder, stdout),
        stderr=posixpath.join(folder, header.value("error") or stdout),
        array=array,
        findings=[Finding(severity="error", message=text, line=line) for line, text in problems],
    )


def _problems(header: Header) -> Iterator[tuple[int, str]]:
    for option in header.options:
        if why := _CANNOT_FOLLOW.get(option.name):
            yield option.line, f"Remove --{option.name}: it {why}."
    for name in ("output", "error", "chdir"):
        if (path := header.last(name)) and (match := re.search(r"^~|\$\{?\w+", path.value or "")):
            remedy = "Write the full path" + ("." if name == "chdir" else "; %u gives your name.")
            yield path.line, f"Slurm does not expand {match[0]} in a directive. {remedy}"
