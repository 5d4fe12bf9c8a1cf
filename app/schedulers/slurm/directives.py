"""A spec's resources as sbatch's options."""

import math
import re

from app.errors import Invalid
from app.schedulers.base import log_stem
from app.schedulers.slurm.options import Header, Option, read_lines, read_script
from app.schedulers.slurm.units import write_time
from app.spec import gpus as gpu_models
from app.spec.findings import Finding, error, info, warning
from app.spec.job import JobSpec
from app.spec.quantities import format_size
from app.spec.resources import Gpus, Resources
from app.spec.site import Target

Values = dict[str, object]  # True stands for an option without a value.

MEMORY_OPTIONS = ("mem", "mem-per-cpu", "mem-per-gpu")
_UNREMARKED = ("output", "error", "job-name", "gres")  # These take nothing from a request.
GPU_OPTIONS = {"job": "gpus", "node": "gpus-per-node", "task": "gpus-per-task"}


def write(spec: JobSpec, target: Target) -> list[str]:
    options = _merge(_values(spec, target), further(spec))
    return [f"#SBATCH {option.written}" for option in options]


def further(asked: Resources) -> Header:
    return read_lines(enumerate(asked.directives, 1))


def check(spec: JobSpec, target: Target) -> list[Finding]:
    header, ours = further(spec), _values(spec, target)
    findings = header.errors("directives")
    for option in header.options:
        line, name = option.line, option.name
        if name == "signal" and spec.warning_time:
            message = "The job's warning needs --signal for itself. Remove this one."
            findings.append(error(message, "directives", line=line))
        elif name == "export" and spec.snapshot and "ALL" not in (option.value or "").upper():
            message = "With this, the job would not learn where the copy of its code is."
            findings.append(error(message, "directives", line=line))
        elif name not in _UNREMARKED and any(map(ours.get, _rivals(name))):
            findings.append(info(f"--{name} takes the place of the form's value.", "directives"))
    if late := re.search(r"(?m)^[ \t]*#SBATCH", spec.command):
        line = spec.command.count("\n", 0, late.start()) + 1
        message = "#SBATCH is only a comment here. Use the form, or its further directives."
        findings.append(warning(message, "command", line=line))
    return findings


def overrides(asked: Resources, own: Resources, script: str, target: Target) -> list[str]:
    """sbatch refuses a second kind of memory or GPU option, so these use the script's kind."""
    header, extra = read_script(script), further(asked)
    if extra.problems:
        raise Invalid(extra.problems[0][1], field="override.directives")
    both = own.overridden_by(asked)
    values = _requests(asked, asked.array or (own.array if asked.throttle else None))
    if asked.memory:
        values |= _memory(both, target)
        if header.last("mem-per-gpu"):
            values = {k: v for k, v in values.items() if k not in MEMORY_OPTIONS}
            each = math.ceil(asked.memory / (both.gpus_on_a_node or 1))
            values["mem-per-gpu"] = format_size(each)
    if asked.gpus:
        kept = own.gpus or asked.gpus
        inherited = {"model": asked.gpus.model or kept.model, "per": kept.per}
        values |= _gpus(asked.gpus.model_copy(update=inherited), both, target)
        resources = (header.value("gres") or "").split(",")
        if any(re.match(r"gpu(:|$)", item) for item in resources):
            others = [item for item in resources if not item.startswith("gpu")]
            request = values.pop("gpus-per-node", None) or values.pop("gpus")
            values["gres"] = ",".join(filter(None, [f"gpu:{request}", *others]))
    return [option.written for option in _merge(values, extra)]


def _values(spec: JobSpec, target: Target) -> Values:
    logs = log_stem(spec, target) + ("-%A_%a" if spec.task_range else "-%j")
    requeues = bool(spec.warning and spec.warning.requeues)
    values: Values = {
        "job-name": spec.title,
        **_requests(spec, spec.task_range),
        **_memory(spec, target),
        **(_gpus(spec.gpus, spec, target) if spec.gpus else {}),
        "signal": spec.warning_time and f"B:USR1@{spec.warning_time}",
        "requeue": requeues,
        "open-mode": requeues and "append",
        "output": f"{logs}.out",
        "error": f"{logs}.err",
    }
    if spec.launcher == "torchrun" and not (spec.tasks or spec.tasks_per_node):
        values["ntasks-per-node"] = 1
    return values


def _requests(asked: Resources, tasks: str | None) -> Values:
    if tasks and asked.throttle:
        tasks = f"{tasks.partition('%')[0]}%{asked.throttle}"
    return {
        "account": asked.account,
        "partition": asked.partition,
        "qos": asked.qos,
        "time": asked.time and write_time(asked.time),
        "array": tasks,
        "nodes": asked.nodes,
        "ntasks": asked.tasks,
        "ntasks-per-node": asked.tasks_per_node,
        "exclusive": asked.whole_nodes,
        "constraint": asked.cpu_model,
        "cpus-per-task": asked.cpus,
        "tmp": asked.scratch and format_size(asked.scratch),
        "mail-type": asked.mail and ",".join(asked.mail.on).upper(),
        "mail-user": asked.mail and asked.mail.address,
    }


def _memory(asked: Resources, target: Target) -> Values:
    if not asked.memory:
        return {}
    if "cpu" in (asked.memory_per, target.profile.memory_per):
        return {"mem-per-cpu": format_size(math.ceil(asked.memory / asked.cpus_on_a_node))}
    return {"mem": format_size(asked.memory)}


def _gpus(gpus: Gpus, asked: Resources, target: Target) -> Values:
    per = gpus.per or ("node" if asked.may_span_nodes else target.profile.gpus_per)
    model = gpu_models.model_for(gpus, target)
    values: Values = {GPU_OPTIONS[per]: f"{model}:{gpus.count}" if model else gpus.count}
    if not gpus.per and per == "job" and gpus.count > 1 and not (asked.nodes or asked.tasks):
        values["nodes"] = 1  # Slurm would be free to scatter them over several.
    # A floor also guards a named model, which some sites' filters silently drop.
    named = target.profile.gpu(model) or gpu_models.card_named(target, model)
    guard = named.memory if named and target.profile.gpu_memory_resource else None
    floor = max(gpus.min_memory or 0, guard or 0)
    if floor and (resource := gpu_models.memory_resource(target)):
        values["gres"] = f"{resource}:{format_size(floor).lower()}"
    return values


def _rivals(name: str) -> tuple[str, ...]:
    """The options of ours that must go when a further directive gives this one."""
    if name in MEMORY_OPTIONS:
        return MEMORY_OPTIONS
    return ("output", "error") if name == "output" else (name,)


def _merge(values: Values, extra: Header) -> list[Option]:
    theirs = extra.effective()
    if values.get("gres") and (gres := theirs.get("gres")):
        theirs["gres"] = Option("gres", f"{values['gres']},{gres.value}")
    displaced = {rival for name in theirs for rival in _rivals(name)}
    ours = [
        Option(name, None if value is True else str(value))
        for name, value in values.items()
        if value and name not in displaced
    ]
    return [*ours, *theirs.values()]
