"""A spec's resources as bsub's options."""

import math
import re

from app.errors import Invalid
from app.schedulers.base import log_stem
from app.schedulers.headers import Option
from app.schedulers.lsf import habits
from app.schedulers.lsf.options import STDOUT, Header, as_directives, directive_lines, read_lines
from app.schedulers.lsf.units import write_size, write_time
from app.spec import gpus as gpu_models
from app.spec.arrays import Array
from app.spec.findings import Finding, error, info, use, warning
from app.spec.job import JobSpec
from app.spec.quantities import MINUTE, format_size
from app.spec.resources import Gpus, Resources
from app.spec.site import Target

FIRST_TASK = 1

Values = dict[str, object]  # True stands for an option without a value.


def write(spec: JobSpec, target: Target) -> list[str]:
    return [f"#BSUB {line}" for line in _merge(_values(spec, target), _further(spec))]


def check(spec: JobSpec, target: Target) -> list[Finding]:
    extra, ours = _further(spec), _values(spec, target)
    findings = extra.errors("directives")
    for option in extra.options:
        if ours.get(option.name) and option.name not in ("-o", "-e"):
            message = f"{as_directives([option])[0]} takes the place of the form's value."
            findings.append(info(message, "directives"))
    for line, _ in list(directive_lines(spec.command))[:1]:
        message = "bsub reads #BSUB even here. Use the form, or its further directives."
        findings.append(error(message, "command", line=line))
    if spec.array and (array := Array.parse(spec.array)).tasks[0] < FIRST_TASK:
        shifted = Array(tuple(task + 1 for task in array.tasks), array.throttle)
        findings.append(error("LSF numbers tasks from 1.", "array", use("array", shifted)))
    if spec.warning and spec.warning.requeues:
        message = "LSF does not tell a job how often it has run, so it cannot continue by itself."
        findings.append(error(message, "warning.requeues", use("warning.requeues", "", "Run once")))
    if spec.warning and not ours["-wt"]:
        findings.append(error("LSF warns in whole minutes. Allow more time.", "warning.before"))
    if spec.qos:
        findings.append(warning("LSF has no QOS, so this does nothing here.", "qos"))
    if spec.gpus and spec.gpus.per == "job" and _is_scattered(spec):
        findings.append(error("LSF counts GPUs for each node. Say how many nodes.", "nodes"))
    return findings


def overrides(asked: Resources, own: JobSpec, target: Target) -> list[str]:
    """The options that change when `asked` is put over the script's own spec."""
    extra = _further(asked)
    if extra.problems:
        raise Invalid(extra.problems[0][1], field="override.directives")
    # The script's amounts stay as it wrote them, also when the cores that they count for change.
    own = own.model_copy(update={"name": own.title, "memory": None, "scratch": None})
    before = _requests(own, target)
    after = _requests(own.model_copy(update={n: value for n, value in asked if value}), target)
    return _merge(
        {name: value for name, value in after.items() if value != before.get(name)}, extra
    )


def _further(asked: Resources) -> Header:
    return read_lines(enumerate(asked.directives, 1))


def _values(spec: JobSpec, target: Target) -> Values:
    logs = log_stem(spec, target) + ("-%J_%I" if spec.task_range else "-%J")
    ahead = math.ceil((spec.warning_time or 0) / MINUTE)
    warns = ahead and not (spec.time and spec.time <= ahead * MINUTE)
    return {
        **_requests(spec, target),
        "-wa": warns and "USR1",
        "-wt": warns and ahead,
        "-o": f"{logs}.out",
        "-e": f"{logs}.err",
    }


def _requests(spec: JobSpec, target: Target) -> Values:
    mail = set(spec.mail.on if spec.mail else ())
    return {
        "-J": _name(spec),
        target.profile.account_option: spec.account,
        "-q": spec.partition,
        "-W": spec.time and write_time(spec.time),
        **_cores(spec),
        "-x": spec.whole_nodes,
        "select:model": spec.cpu_model and f"model=={spec.cpu_model}",
        **_reservations(spec, target),
        **(_gpus(spec.gpus, spec, target) if spec.gpus else {}),
        "-B": "begin" in mail,
        "-N": "end" in mail,
        "-Ne": "fail" in mail and "end" not in mail,
        "-u": spec.mail and spec.mail.address,
    }


def _name(spec: JobSpec) -> str:
    name = re.sub(r"[][]", "_", spec.title)  # Brackets would make an array.
    if not (tasks := spec.tasks_from(FIRST_TASK)):
        return name
    ranges, _, own_throttle = tasks.partition("%")
    throttle = spec.throttle or own_throttle
    return f"{name}[{ranges}]" + (f"%{throttle}" if throttle else "")


def _is_scattered(asked: Resources) -> bool:
    """Whether it is left to LSF how many tasks share a host."""
    return asked.may_span_nodes and not (asked.nodes or asked.tasks_per_node)


def _cores(asked: Resources) -> Values:
    """LSF knows only slots, and is free to scatter them over hosts unless told otherwise."""
    cpus = asked.cpus or 1
    slots = cpus * asked.tasks_in_all
    if _is_scattered(asked):
        span = cpus > 1 and f"block={cpus}"
    elif asked.may_span_nodes:
        span = f"ptile={asked.cpus_on_a_node}"
    else:
        span = slots > 1 and "hosts=1"
    return {"-n": (asked.cpus or slots > 1) and slots, "span:": span}


def _reservations(asked: Resources, target: Target) -> Values:
    profile, per_core = target.profile, habits.reserves_per_core(target)
    values: Values = {}
    if asked.memory:
        by_task = not per_core and asked.memory_per and _is_scattered(asked)
        share = asked.memory / (asked.cpus_on_a_node if per_core or by_task else 1)
        values["rusage:mem"] = write_size(share, profile.memory_unit) + ("/task" if by_task else "")
        # -M reserves nothing, and sites apply it to a process or to the job: so it is the whole.
        values["-M"] = write_size(asked.memory, habits.limit_unit(target), whole=True)
    if asked.scratch:
        share = asked.scratch / (asked.cpus_on_a_node if per_core else 1)
        values[f"rusage:{profile.scratch_resource}"] = write_size(share, "MB")
    return values


def _gpus(gpus: Gpus, asked: Resources, target: Target) -> Values:
    model = gpu_models.model_for(gpus, target)
    if target.profile.gpu_syntax == "rusage":
        return {
            "rusage:ngpus_excl_p": asked.gpus_on_a_node,
            "select:gpu_model0": model and f"gpu_model0=={model}",
            "select:gpu_mtotal0": gpus.min_memory and f"gpu_mtotal0>={gpus.min_memory}",
        }
    if gpus.per == "task" and (asked.cpus or 1) == 1:
        count = f"{gpus.count}/task"
    else:
        count = f"{asked.gpus_on_a_node}" + ("/host" if habits.reserves_per_core(target) else "")
    return {
        "gpu:num": count,
        "gpu:j_exclusive": "yes",  # Unless asked, LSF lets jobs share a GPU.
        "gpu:gmodel": model,
        "gpu:gmem": gpus.min_memory and format_size(gpus.min_memory),
    }


def _merge(values: Values, extra: Header) -> list[str]:
    # With a log of the member's own, errors join it, as they do for bsub.
    displaced = ("-o", "-e") if extra.last(*STDOUT) else ("-e",) if extra.last("-eo") else ()
    ours = {
        name: Option(name, None if value is True else str(value))
        for name, value in values.items()
        if value and name not in displaced
    }
    return as_directives((ours | extra.effective()).values())
