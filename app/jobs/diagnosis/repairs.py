"""Changes that mend a diagnosed job. A signature names one by its function."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

from app.jobs.diagnosis import Diagnosis
from app.jobs.diagnosis.signatures import signatures
from app.jobs.efficiency import as_asked
from app.jobs.models import Run
from app.jobs.reruns import Request
from app.spec import gpus
from app.spec.quantities import LONGEST, MINUTE, duration_in_words, size_in_words
from app.spec.resources import Gpus

LEAST_MEMORY = 1024

_WITHOUT_NV = re.compile(r"\b((?:apptainer|singularity) +(?:exec|run))\b(?!(?:\\\n|.)*?--nv)")


@dataclass(frozen=True)
class Repair:
    summary: str  # Completes "Run again with".
    field: str  # Where the change is, in a spec.
    request: Request


@dataclass(frozen=True)
class Case:
    request: Request
    run: Run
    details: dict[str, str]

    def change(self, summary: str, **changes: object) -> Repair:
        field = next(iter(changes)).replace("gpus", "gpus.count")
        return Repair(summary, field, self.request.changed(**changes))

    def edit(self, summary: str, text: str) -> Repair | None:
        if text == self.request.shell:
            return None
        return Repair(summary, "command", self.request.with_shell(text))

    def begin_with(self, summary: str, line: str) -> Repair | None:
        """Below the directives, and below any line that would unload it again."""
        text = self.request.shell
        if line in text or re.match(r"#!(?!.*\b(ba|z|k|da)?sh\b)", text):
            return None
        above = r"\A(?:[ \t]*(?:#.*)?\n)*"
        above += r"|^[ \t]*module .*(purge|reset).*\n" if line.startswith("module ") else ""
        at = max(match.end() for match in re.finditer(above, text, re.MULTILINE))
        return self.edit(summary, f"{text[:at]}{line}\n{text[at:]}")


def repair(request: Request, run: Run) -> Repair | None:
    diagnosis = Diagnosis.model_validate(run.diagnosis) if run.diagnosis else None
    signature = diagnosis and signatures().get(diagnosis.cause)
    if not diagnosis or not signature or not signature.repair:
        return None
    return REPAIRS[signature.repair](Case(request, run, diagnosis.details))


def more_memory(case: Case) -> Repair | None:
    asked, nodes = case.request.resources, case.request.target.inventory.nodes
    if not (had := max(as_asked(case.run.memory, case.run, asked), asked.memory or 0)):
        return None  # Nothing set a limit.
    needed = int(case.details.get("bytes", 0)) / 2**20 * 1.25
    size = math.ceil(max(2 * had, needed, LEAST_MEMORY) / 1024) * 1024
    if nodes and not (asked.memory_per and asked.may_span_nodes):  # Or more nodes would do.
        size = min(size, max(kind.memory for kind in nodes))
    # A script's option for each CPU makes way for another of its kind.
    kind = {"memory_per": "cpu"} if asked.memory_per and not case.request.spec else {}
    summary = f"{size_in_words(size)} of memory"
    return case.change(summary, memory=size, **kind) if size > had else None


def more_time(case: Case) -> Repair | None:
    asked, inventory = case.request.resources, case.request.target.inventory
    limits = {found.name: found.max_time or LONGEST for found in inventory.partitions}
    if asked.partition in limits:  # Only others on the same nodes can take its place.
        kinds = [kind for kind in inventory.nodes if asked.partition in kind.partitions]
        alike = {asked.partition, *(name for kind in kinds for name in kind.partitions)}
        limits = {name: limit for name, limit in limits.items() if name in alike}
    doubled = math.ceil(2 * (case.run.time_limit or 0) / MINUTE) * MINUTE
    time = min(doubled, max(limits.values(), default=LONGEST))
    if time <= max(case.run.time_limit or 0, asked.time or 0):  # A test run had less than that.
        return None
    if limits.get(asked.partition or "", LONGEST) >= time:
        return case.change(duration_in_words(time), time=time)
    _, longer = min((limit, name) for name, limit in limits.items() if limit >= time)
    return case.change(f"{duration_in_words(time)} in {longer}", time=time, partition=longer)


def larger_gpu(case: Case) -> Repair | None:
    target, asked = case.request.target, case.request.resources.gpus or Gpus()
    card = gpus.card_named(target, case.run.gpu_model or asked.model)
    # Programs see a little less than the size that a card is sold with.
    reported = float(case.details.get("capacity", 0)) * 1024 * 1.1
    had = (card and card.memory) or reported or asked.min_memory
    larger = next((c for c in gpus.cards(target) if had and (c.memory or 0) > had), None)
    if not larger or not larger.memory:
        return None
    # A script's own model would stay in force unless another is named.
    model, floor = (None, larger.memory) if case.request.spec else (larger.name, None)
    choice = asked.model_copy(update={"model": model, "min_memory": floor})
    return case.change(f"a {size_in_words(larger.memory)} GPU", gpus=choice)


def gpu(case: Case) -> Repair | None:
    with_nv = case.edit("--nv", _WITHOUT_NV.sub(r"\1 --nv", case.request.shell))
    if case.run.gpus or case.request.resources.gpus:
        return with_nv
    request = with_nv.request if with_nv else case.request
    summary = "a GPU and --nv" if with_nv else "a GPU"
    return Repair(summary, "gpus.count", request.changed(gpus=Gpus()))


def proxy(case: Case) -> Repair | None:
    module, spec = case.request.target.profile.proxy_module, case.request.spec
    if not module or (spec and module in spec.modules):
        return None
    if spec:
        return case.change(f"the module {module}", modules=[*spec.modules, module])
    return case.begin_with(f"the module {module}", f"module load {module}")


def module_command(case: Case) -> Repair | None:
    return None if case.request.spec else case.begin_with("the site's profile", ". /etc/profile")


def conda_hook(case: Case) -> Repair | None:
    hook = r'\1eval "$(conda shell.bash hook)"\n\g<0>'
    text = re.sub(r"(?m)^([ \t]*)conda activate", hook, case.request.shell, count=1)
    return case.edit("conda's shell hook", text)


def more_tasks(case: Case) -> Repair | None:
    slots = int(case.details.get("slots", 0))
    return case.change(f"{slots} tasks", tasks=slots, cpus=1) if slots else None


def nccl_debug(case: Case) -> Repair | None:
    if spec := case.request.spec:
        variables = spec.env | {"NCCL_DEBUG": "INFO"}
        return case.change("NCCL_DEBUG=INFO", env=variables) if variables != spec.env else None
    return case.begin_with("NCCL_DEBUG=INFO", "export NCCL_DEBUG=INFO")


REPAIRS: dict[str, Callable[[Case], Repair | None]] = {
    mend.__name__: mend
    for mend in (
        more_memory,
        more_time,
        larger_gpu,
        gpu,
        proxy,
        module_command,
        conda_hook,
        more_tasks,
        nccl_debug,
    )
}
