"""A spec's resources as #SBATCH lines."""

import math
import re

from app.schedulers.base import log_stem
from app.schedulers.slurm.units import write_time
from app.spec.findings import Finding
from app.spec.job import Gpus, JobSpec
from app.spec.quantities import format_size
from app.spec.site import Profile, Target

Options = dict[str, object]


def write(spec: JobSpec, target: Target) -> list[str]:
    logs = log_stem(spec, target) + ("-%A_%a" if spec.array else "-%j")
    options: Options = {
        "job-name": spec.title,
        "time": spec.time and write_time(spec.time),
        "cpus-per-task": spec.cpus,
        **_memory(spec, target.profile),
        **(_gpus(spec.gpus, target.profile) if spec.gpus else {}),
        "tmp": spec.scratch and format_size(spec.scratch),
        "array": spec.array,
        "output": f"{logs}.out",
        "error": f"{logs}.err",
    }
    return [f"#SBATCH --{name}={quote(str(value))}" for name, value in options.items() if value]


def check(spec: JobSpec, target: Target) -> list[Finding]:
    gpus, profile = spec.gpus, target.profile
    if gpus and gpus.min_memory and not gpus.model and not profile.gpu_memory_resource:
        message = "This cluster cannot choose a GPU by its memory. Name a model instead."
        return [Finding(severity="error", message=message, field="gpus.min_memory")]
    return []


def quote(value: str) -> str:
    """sbatch ends a value at a space or `#`, and expands nothing."""
    if re.search(r"""[\s#'"\\]""", value):
        return '"' + re.sub(r'["\\]', r"\\\g<0>", value) + '"'
    return value


def _memory(spec: JobSpec, profile: Profile) -> Options:
    if not spec.memory:
        return {}
    if profile.memory_per == "cpu":
        return {"mem-per-cpu": format_size(math.ceil(spec.memory / (spec.cpus or 1)))}
    return {"mem": format_size(spec.memory)}


def _gpus(gpus: Gpus, profile: Profile) -> Options:
    known = profile.gpu(gpus.model)
    model = known.name if known else gpus.model
    options: Options = {"gpus": f"{model}:{gpus.count}" if model else gpus.count}
    # The floor also guards a named model, which some sites' filters silently drop.
    floor = max(gpus.min_memory or 0, (known and known.memory) or 0)
    if floor and profile.gpu_memory_resource:
        options["gres"] = f"{profile.gpu_memory_resource}:{format_size(floor).lower()}"
    return options
