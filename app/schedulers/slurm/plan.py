"""What a script's directives mean for the portal, and which of them sbatch would not take."""

import contextlib
import math
import posixpath
import re
from collections.abc import Iterator

from app.schedulers.base import Batch, Plan
from app.schedulers.slurm.directives import GPU_OPTIONS, MEMORY_OPTIONS
from app.schedulers.slurm.options import Header, Option, read_script
from app.schedulers.slurm.units import is_size, is_time, read_size, write_time
from app.spec import naming
from app.spec.arrays import Array
from app.spec.findings import Finding, Fix, error, warning
from app.spec.quantities import format_size, parse_duration, parse_size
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
_LABELS = ("job-name", "output", "error")
_COUNTS = ("cpus-per-task", "ntasks", "ntasks-per-node", "cpus-per-gpu")


def read(batch: Batch, target: Target) -> Plan:
    header = read_script(batch.script, batch.options)
    try:
        array = str(Array.parse(header.value("array") or ""))
    except ValueError:
        array = None
    folder = posixpath.join(target.expand(batch.folder), header.value("chdir") or "")
    folder = folder.replace("%", "%%")
    stdout = header.value("output") or ("slurm-%A_%a.out" if array else "slurm-%j.out")
    return Plan(
        name=header.value("job-name") or naming.after_script(batch.script),
        stdout=posixpath.join(folder, stdout),
        stderr=posixpath.join(folder, header.value("error") or stdout),
        array=array,
        demands=[option.word for option in header.options if option.name not in _LABELS],
        findings=list(refusals(header, batch.script.split("\n"), target)),
    )


def refusals(header: Header, lines: list[str], target: Target) -> Iterator[Finding]:
    yield from header.errors("script")
    options = header.effective()
    for option in options.values():
        if message := _refusal(option, target):
            fixes = _fixes(option, header, lines[option.line - 1], target) if option.line else []
            yield error(message, "script", *fixes, line=option.line or None)
        elif dropped := _dropped_gpu_name(option, lines, target):
            yield dropped
        elif _hides_path_from_srun(option, lines):
            message = (
                f"With --export={option.value}, srun starts its tasks without the script's PATH "
                "and modules. Put `export SLURM_EXPORT_ENV=ALL` before it."
            )
            yield warning(message, "script", line=option.line or None)
        elif not option.known:
            message = f"Slurm has no --{option.name}. It works only if this site has added it."
            yield warning(message, "script", line=option.line or None)
        elif variable := re.search(r"\$\{?\w+}?", option.value or ""):
            message = f"Slurm does not expand {variable[0]} in a directive."
            yield warning(message, "script", line=option.line or None)
    if len(memory := [options[name] for name in MEMORY_OPTIONS if name in options]) > 1:
        message = f"--{memory[0].name} and --{memory[1].name} are mutually exclusive. Keep one."
        yield error(message, "script", line=memory[1].line or None)


def _hides_path_from_srun(option: Option, lines: list[str]) -> bool:
    if option.name != "export" or "ALL" in (option.value or "").upper().split(","):
        return False
    commands = "\n".join(line for line in lines if not line.lstrip().startswith("#"))
    is_undone = re.search(r"SLURM_EXPORT_ENV|--export[= ]ALL", commands)
    return bool(re.search(r"\bsrun\b", commands)) and not is_undone


def _dropped_gpu_name(option: Option, lines: list[str], target: Target) -> Finding | None:
    model = (option.value or "").partition(":")[0]
    gpu = target.profile.gpu(model) if option.name in GPU_OPTIONS.values() else None
    if not gpu or gpu.name == model or not option.line:
        return None
    mended = lines[option.line - 1].replace(model, gpu.name)
    fix = Fix(label=f"Write {gpu.name}", field="script", line=option.line, value=mended)
    message = f"This cluster calls that GPU {gpu.name}, and may ignore another name."
    return warning(message, "script", fix, line=option.line)


def _refusal(option: Option, target: Target) -> str | None:
    name, value = option.name, option.value or ""
    if why := _CANNOT_FOLLOW.get(name):
        return f"Remove --{name}: it {why}."
    if name in ("output", "error", "chdir") and (match := re.search(r"^~|\$\{?\w+}?", value)):
        return f"Slurm does not expand {match[0]} in a directive. Write it out."
    if name in ("time", "time-min") and not is_time(value):
        return f"sbatch refuses the time “{value}”. It takes forms such as 2:00:00 or 1-12."
    if name in (*MEMORY_OPTIONS, "tmp") and not is_size(value):
        return f"sbatch refuses the size “{value}”. It takes whole numbers such as 1536M or 4G."
    if name == "mem" and target.profile.memory_per == "cpu":
        return "This cluster refuses --mem. Use --mem-per-cpu."
    if name in _COUNTS and not re.fullmatch(r"\+?[0-9]+[kK]?", value):
        return f"--{name} needs a number, and not “{value}”."
    if name == "workdir":
        return "--workdir is now called --chdir."
    if name == "array":
        try:
            Array.parse(value)
        except ValueError as problem:
            return str(problem)
    return None


def _fixes(option: Option, header: Header, line: str, target: Target) -> list[Fix]:
    name, value = option.name, option.value or ""
    mended = line.replace("--workdir", "--chdir")
    with contextlib.suppress(ValueError):
        if name in ("output", "error", "chdir"):
            mended = re.sub(r"\$\{?USER\b}?", target.user if name == "chdir" else "%u", line)
            mended = re.sub(r"\$\{?SLURM_JOB_?ID\b}?", "%j", mended)
            mended = re.sub(r"~(?=/)|\$\{?HOME\b}?", lambda match: target.home or match[0], mended)
        elif name == "time":
            mended = line.replace(value, write_time(parse_duration(value)), 1)
        elif name in (*MEMORY_OPTIONS, "tmp") and not is_size(value):
            mended = line.replace(value, format_size(parse_size(value)), 1)
        elif name == "mem" and int(header.value("ntasks") or 1) == 1:
            cpus = max(int(header.value("cpus-per-task") or 1), 1)
            if each := math.ceil((read_size(value) or 0) / cpus):
                mended = re.sub(r"--mem[= ]+\S+", f"--mem-per-cpu={format_size(each)}", line)
    if mended == line:
        return []
    label = f"Write {mended.removeprefix('#SBATCH').strip()}"
    return [Fix(label=label, field="script", line=option.line, value=mended)]
