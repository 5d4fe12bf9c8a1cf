"""Bringing a job that was written for one scheduler to another.

Most of it travels as a spec. What is left to do here are the site's names and further directives.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from app.schedulers import SCHEDULERS
from app.schedulers.base import CommandLine, Imported, Scheduler, Vocabulary
from app.schedulers.lsf import Lsf
from app.schedulers.lsf import options as bsub
from app.schedulers.slurm import Slurm
from app.schedulers.slurm import options as sbatch
from app.spec import gpus as gpu_models
from app.spec.findings import Finding, info, warning
from app.spec.job import JobSpec
from app.spec.site import Target

_QUEUED = {one: one.vocabulary for one in SCHEDULERS.values() if one.vocabulary}

DIRECTIVE = re.compile(rf"(?m)^({'|'.join(words.directive for words in _QUEUED.values())}).*")

_AS_SBATCH = {"-H": "--hold", "-r": "--requeue", "-rn": "--no-requeue"}
# Slurm does not share GPUs, and has no use for the others.
_NEEDLESS = ("gpu:mode", "gpu:j_exclusive", "-ti", "-u")


def _others(scheduler: Scheduler) -> dict[Scheduler, Vocabulary]:
    """Without a queue there is nothing to translate into."""
    others = {other: words for other, words in _QUEUED.items() if other is not scheduler}
    return others if scheduler.vocabulary else {}


def foreign_to(scheduler: Scheduler, script: str) -> Scheduler | None:
    """The other scheduler, if all of the script's directives are for that."""
    used = set(DIRECTIVE.findall(script))
    return next(
        (one for one, words in _others(scheduler).items() if used == {words.directive}), None
    )


def read_command_line(
    text: str, scheduler: Scheduler
) -> tuple[CommandLine | None, Scheduler | None]:
    """Any scheduler's submit command, and whose it is if not this one's."""
    for reader in (scheduler, *_others(scheduler)):
        if call := reader.read_command_line(text):
            return call, None if reader is scheduler else reader
    return None, None


def foreign_words(spec: JobSpec, scheduler: Scheduler) -> Iterator[Finding]:
    """What the command needs of another scheduler, and the script cannot supply."""
    supplied = {*scheduler.dialect(spec).borrowed, *spec.env}
    code = re.sub(r"(?m)^[ \t]*#.*", "", spec.command)
    for other, words in _others(scheduler).items():
        found = dict.fromkeys(re.findall(rf"\b(?:{words.own_words})\b", code))
        if missing := [word for word in found if word not in supplied][:10]:
            message = f"Only {other.title} has {', '.join(missing)}. This is {scheduler.title}."
            yield warning(message, "command")


def translate(imported: Imported, source: Scheduler, to: Scheduler, target: Target) -> Imported:
    spec = imported.spec
    notes = [info(f"This was written for {source.title}, and is translated.", None)]
    if isinstance(source, Lsf) and isinstance(to, Slurm):
        spec, lost = _lsf_to_slurm(spec, target, notes)
    else:
        spec, lost = spec.model_copy(update={"directives": []}), spec.directives
    for directive in lost:
        message = f"{directive} cannot be translated for {to.title}, and is left out."
        notes.append(warning(message, "directives"))
    spec = _with_local_names(spec, target, notes)
    notes += [*foreign_words(spec, to), *(f for f in to.check(spec, target) if f.field == "array")]

    # What the other scheduler would have refused no longer stands in the way.
    findings = [
        finding.model_copy(update={"severity": "warning"})
        for finding in imported.findings
        if finding.line and finding.line not in imported.lines.values()
    ]
    return replace(imported, spec=spec, findings=findings, notes=[*notes, *imported.notes])


def _lsf_to_slurm(spec: JobSpec, target: Target, notes: list[Finding]) -> tuple[JobSpec, list[str]]:
    """The spec with sbatch's directives in place of bsub's, and those that have no equal."""
    header = bsub.read_lines(enumerate(spec.directives, 1))
    left = header.effective()
    directives = [written for name, written in _AS_SBATCH.items() if left.pop(name, None)]
    directives += _logs(header, target, is_array=bool(spec.array))
    changes: dict[str, object] = {"directives": directives}
    if left.pop("select:[fullnode]", None):
        changes["whole_nodes"] = True
    if not spec.account and re.fullmatch(r"\w[\w.-]*", header.value("-G") or ""):
        changes["account"] = left.pop("-G").value
    # The ids and names are LSF's. Slurm would take an id that it does not know for a job done.
    if condition := left.pop("-w", None):
        message = f"It waited for {condition.value}. Slurm does not know that job, so it will not."
        notes.append(warning(message, "directives"))
    if spec.array and "LSB_JOBINDEX" not in spec.command:
        message = "If the program reads $LSB_JOBINDEX itself, put `export LSB_JOBINDEX` before it."
        notes.append(info(message, "command"))
    done = (*_NEEDLESS, *bsub.STDOUT, *bsub.STDERR)
    lost = [bsub.as_directives([option])[0] for name, option in left.items() if name not in done]
    return spec.model_copy(update=changes), lost


def _logs(header: bsub.Header, target: Target, *, is_array: bool) -> list[str]:
    placeholders = {"%J": "%A", "%I": "%a"} if is_array else {"%J": "%j", "%I": "0"}
    logs = {"output": header.last(*bsub.STDOUT), "error": header.last(*bsub.STDERR)}
    directives = []
    for name, option in logs.items():
        if option and option.value:
            path = re.sub(r"/$", "/%J.out", option.value)
            path = target.with_variables(re.sub(r"^~/", "$HOME/", path))  # Slurm expands neither.
            path = re.sub(r"%[JI]?", lambda match: placeholders.get(match[0], "%%"), path)
            directives.append(sbatch.Option(name, path).written)
    appends = any(option and option.name in ("-o", "-e") for option in logs.values())
    return [*directives, "--open-mode=append"] if appends else directives


def _with_local_names(spec: JobSpec, target: Target, notes: list[Finding]) -> JobSpec:
    changes: dict[str, object] = {}
    inventory = target.inventory
    if spec.partition and spec.partition not in (known.name for known in inventory.partitions):
        changes["partition"] = None
        notes.append(warning(f"No queue here is called {spec.partition}.", "partition"))
    unknown = {}
    if spec.gpus and spec.gpus.model:
        if card := gpu_models.card_like(target, spec.gpus.model):
            changes["gpus"] = spec.gpus.model_copy(update={"model": card.name})
        else:
            unknown["gpus.model"] = spec.gpus.model
    if spec.cpu_model and not any(spec.cpu_model in kind.features for kind in inventory.nodes):
        unknown["cpu_model"] = spec.cpu_model
    if spec.account and spec.account not in inventory.accounts:
        unknown["account"] = spec.account
    for field, name in unknown.items():
        notes.append(warning(f"{name} was the other cluster's name. Check it for this one.", field))
    return spec.model_copy(update=changes)
