"""Whether a spec's fields make sense together, and at this site."""

import re
from collections.abc import Iterator

from app.spec.arrays import parse_tasks
from app.spec.body.launching import PYTHON_LINE, TASK_STARTER
from app.spec.checks import resources, shell_text
from app.spec.findings import Finding, error, info, use, warning
from app.spec.job import JobSpec
from app.spec.quantities import format_duration
from app.spec.shell import VARIABLE
from app.spec.site import Target

_NUMBER = re.compile(r"[-+]?[0-9.]+([eE][-+]?[0-9]+)?")


def check(spec: JobSpec, target: Target, first_task: int) -> Iterator[Finding]:
    tasks = spec.tasks_from(first_task)
    yield from resources.check(spec.model_copy(update={"array": tasks}), target)
    for rule in (_launcher, _modules, _environment, _scratch, _timing, _paths):
        yield from rule(spec, target)
    yield from _sweep(spec, first_task)
    if spec.launcher != "matlab":
        command = shell_text.ShellText(spec.command, "command")
        yield from shell_text.check(command, spec, target, composed=True)


def _launcher(spec: JobSpec, target: Target) -> Iterator[Finding]:
    starts_tasks = TASK_STARTER.search(spec.command)
    if spec.launcher == "torchrun" and not PYTHON_LINE.search(spec.command):
        yield error("torchrun needs a line such as `python train.py` to start.", "command")
    if spec.launcher == "srun" and starts_tasks:
        message = f"The command has its own {starts_tasks[0]}, which every task would run."
        yield warning(message, "launcher", use("launcher", "plain", "Run it once"))
    several = spec.may_span_nodes or spec.tasks_on_a_node > 1
    if several and spec.launcher == "plain" and not starts_tasks:
        message = "The command runs once, so the other tasks or nodes would stay idle."
        yield warning(message, "launcher", use("launcher", "srun", "Run it on each task"))
    if spec.launcher == "torchrun" and not spec.gpus:
        message = "torchrun starts a process for each GPU, and none is asked for."
        yield warning(message, "gpus.model", use("gpus.model", "any", "Add one"))


def _modules(spec: JobSpec, target: Target) -> Iterator[Finding]:
    known = target.inventory.modules
    for module in spec.modules if known else ():
        if any(name == module or name.startswith((f"{module}/", f"{module}.")) for name in known):
            continue
        alike = (name for name in known if name.startswith(module[:2]))
        fixes = []
        for close in resources.closest("modules", module, alike):
            mended = (close.value if name == module else name for name in spec.modules)
            fixes.append(use("modules", " ".join(mended), close.label))
        yield warning(f"The cluster lists no module called {module}.", "modules", *fixes)


def _environment(spec: JobSpec, target: Target) -> Iterator[Finding]:
    inventory, profile = target.inventory, target.profile
    for name, value in spec.env.items():
        if VARIABLE.search(value) or value.startswith("~"):
            message = f"{name} is taken literally. To have it expanded, export it in the command."
            yield warning(message, "env")
        elif re.search(r"(TOKEN|API_KEY|SECRET|PASSWORD)$", name):
            yield warning(f"{name} would be readable in the script. Make it a secret.", "env")
    if spec.debug and any(name in spec.command for name in spec.secrets):
        yield warning("The trace will show the secret that the command names.", "debug")

    finds_conda = inventory.conda_root or "conda" in inventory.programs or spec.modules
    if spec.conda and inventory.nodes and not (spec.conda.root or finds_conda or spec.container):
        yield warning("Batchdeck found no conda here. Say where it is installed.", "conda.root")
    if spec.container and spec.container.is_remote and not profile.internet:
        proxy = profile.proxy_module
        if proxy not in spec.modules:
            with_proxy = " ".join(filter(None, [*spec.modules, proxy]))
            add = [use("modules", with_proxy, f"Load {proxy}")] if proxy else []
            yield warning("Jobs here have no internet to pull this from.", "container.image", *add)


def _scratch(spec: JobSpec, target: Target) -> Iterator[Finding]:
    if spec.results and spec.may_span_nodes:
        yield warning("Only the first node's scratch is saved.", "results.folder")
    if spec.results and "TMPDIR" in spec.from_workdir(spec.results.to):
        message = "That is inside $TMPDIR, which is erased when the job ends."
        yield error(message, "results.to", use("results.to", "~/results"))
    if spec.results:
        binds = spec.container.binds if spec.container else []
        ways_there = (spec.command, spec.workdir or "", *map(str, binds))
        if not any("TMPDIR" in text for text in ways_there):
            message = f"Only what the command writes to $TMPDIR/{spec.results.folder} is saved."
            yield info(message, "results.folder")
    elif "TMPDIR" in (spec.workdir or ""):
        message = "$TMPDIR is erased when the job ends, and nothing is saved from it."
        yield warning(message, "workdir")


def _sweep(spec: JobSpec, first: int) -> Iterator[Finding]:
    if not spec.sweep:
        return
    size = spec.sweep.size
    if max(parse_tasks(spec.array), default=0) >= first + size:
        message = f"The sweep has {size} points, numbered {first} to {first + size - 1}."
        yield error(message, "array", use("array", "", "Run them all"))
    for parameter in spec.sweep.parameters():
        field = "sweep.grid" if parameter.name in spec.sweep.grid else "sweep.table"
        numbers = [bool(_NUMBER.fullmatch(value)) for value in parameter.values]
        if field == "sweep.table" and not all(numbers) and sum(numbers) > len(numbers) / 2:
            row = numbers.index(False)
            odd = parameter.values[row][:40]
            message = f"{parameter.name} holds numbers, but “{odd}” in row {row + 1}."
            yield warning(message, field)
        if not re.search(rf"\b{parameter.name}\b", spec.command):
            yield info(f"The command does not mention ${parameter.name}.", field)


def _timing(spec: JobSpec, target: Target) -> Iterator[Finding]:
    if spec.warning and spec.time and spec.warning.before >= spec.time:
        fix = use("warning.before", format_duration(max(spec.time // 4, 1)))
        yield error("The warning would come before the job starts.", "warning.before", fix)
    if spec.warning and spec.warning.before > 18 * 3600:
        yield error("The warning can come at most 18 hours ahead.", "warning.before")


def _paths(spec: JobSpec, target: Target) -> Iterator[Finding]:
    if spec.snapshot and target.expand(spec.workdir or "~").rstrip("/") == (target.home or ""):
        yield error("Name the code's folder, so that it can be copied.", "workdir")
    paths = {
        "inputs": [item.path for item in spec.inputs],
        "venv": [spec.venv or ""],
        "container.image": [spec.container.image] if spec.container else [],
        "container.binds": [bind.source for bind in spec.container.binds] if spec.container else [],
        "command": re.split(r"[\s='\"]", spec.command),
    }
    for field, typed in paths.items() if spec.snapshot else ():
        if outside := next((path for path in typed if path.startswith("../")), None):
            message = f"{outside[:80]} does not lie beside the code's copy. Write its whole path."
            yield (warning if field == "command" else error)(message, field)
    if target.user and spec.workdir and target.user in (parts := spec.workdir.split("/"))[1:]:
        portable = "/".join("$USER" if part == target.user else part for part in parts)
        message = "With $USER in place of your name, colleagues can use this too."
        yield info(message, "workdir", use("workdir", portable, "Use $USER"))
