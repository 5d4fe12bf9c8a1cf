"""From a script to the spec that asks Slurm for the same. What has no field stays a directive."""

import re
from collections.abc import Iterator, Sequence

from app.schedulers.base import Imported
from app.schedulers.importing import Plain, Reader
from app.schedulers.slurm import plan
from app.schedulers.slurm.directives import GPU_OPTIONS, MEMORY_OPTIONS
from app.schedulers.slurm.options import Header, Option, directive_lines, read_script
from app.schedulers.slurm.units import is_size, is_time, read_size, read_time
from app.spec import gpus as gpu_models
from app.spec.findings import Finding, Fix, warning
from app.spec.quantities import format_duration, format_size, parse_size
from app.spec.site import Target


def _time(text: str) -> str:
    return format_duration(read_time(text) or 0) if is_time(text) else text


def _size(text: str) -> str:
    return f"{read_size(text)}M" if is_size(text) else text


# A time or size that sbatch would refuse is left for the field to read as people mean it.
_PLAIN: Plain = {
    "job-name": ("name", str),
    "chdir": ("workdir", str),
    "workdir": ("workdir", str),
    "time": ("time", _time),
    "cpus-per-task": ("cpus", str),
    "nodes": ("nodes", str),
    "ntasks": ("tasks", str),
    "ntasks-per-node": ("tasks_per_node", str),
    "tmp": ("scratch", _size),
    "array": ("array", str),
    "constraint": ("cpu_model", str),
    "account": ("account", str),
    "partition": ("partition", str),
    "qos": ("qos", str),
}


def read(script: str, target: Target, overrides: Sequence[str] = ()) -> Imported:
    header = read_script(script, overrides)
    reader = _Reader(header)
    reader.read_plain()
    reader.read_memory()
    reader.read_gpus(target)
    reader.read_mail()
    further = [option.written for option in reader.left.values()]
    findings = [*plan.refusals(header, script.split("\n"), target), *_ignored(script, header)]
    return reader.finish(script, directive_lines(script), further, findings)


class _Reader(Reader[Option]):
    def read_plain(self) -> None:
        self.take_plain(_PLAIN)
        if (option := self.left.get("exclusive")) and option.value is None:
            self.take("whole_nodes", True, "exclusive")

    def read_memory(self) -> None:
        given = [self.left[name] for name in MEMORY_OPTIONS if name in self.left]
        if len(given) != 1 or given[0].name == "mem-per-gpu":
            return
        try:
            size = parse_size(_size(given[0].value or ""))
        except ValueError:
            return
        if given[0].name == "mem":
            self.take("memory", format_size(size), "mem")
        elif self.take("memory", format_size(size * self.spec.cpus_on_a_node), "mem-per-cpu"):
            self.fields["memory_per"] = "cpu"

    def read_gpus(self, target: Target) -> None:
        gres = self.left.get("gres")
        items = (gres.value or "").split(",") if gres else []
        requests = [
            (per, self.left[n].value, n) for per, n in GPU_OPTIONS.items() if n in self.left
        ]
        requests += [("node", item[4:], item) for item in items if re.match(r"gpu(:|$)", item)]
        if len(requests) != 1:
            return
        per, text, source = requests[0]
        if not (match := re.fullmatch(r"(?:([^:,]*[^:,0-9][^:,]*)(?::|$))?([0-9]*)", text or "")):
            return

        gpus: dict[str, object] = {"count": match[2] or 1, "model": match[1], "per": per}
        spec, resource = self.spec, gpu_models.memory_resource(target)
        one_node = 1 in (spec.nodes, spec.tasks) or (gpus["count"] in (1, "1") and not spec.tasks)
        if per == target.profile.gpus_per == "job" and one_node and not spec.may_span_nodes:
            gpus["per"] = None
        floor = next((i for i in items if re.fullmatch(rf"{resource}:[0-9]+[mgMG]", i)), None)
        gpus["min_memory"] = floor and floor.partition(":")[2]

        if not self.take("gpus", gpus, source) or not gres:
            return
        self.lines.setdefault("gpus", gres.line)
        del self.left["gres"]
        if others := [item for item in items if item not in (source, floor)]:
            self.left["gres"] = Option("gres", ",".join(others), gres.line)

    def read_mail(self) -> None:
        if kinds := self.left.get("mail-type"):
            address = self.left.get("mail-user")
            mail = {
                "on": (kinds.value or "").lower().split(","),
                "address": address and address.value,
            }
            self.take("mail", mail, "mail-type", "mail-user")


def _ignored(script: str, header: Header) -> Iterator[Finding]:
    """Lines that look like directives, but do not do what they seem to."""
    counted = {number for number, _ in directive_lines(script)}
    in_header = True
    for number, line in enumerate(script.split("\n"), 1):
        in_header &= line.strip()[:1] in ("", "#")
        if number in counted:
            continue
        if match := re.match(r"(?i)\s*# ?SBATCH(\s+-.*)", line):
            if not in_header:
                message = "sbatch ignores a directive that follows a command. Move it to the top."
                yield warning(message, "script", line=number)
            else:
                mended = f"#SBATCH{match[1]}"
                fix = Fix(label="Make it count", field="script", line=number, value=mended)
                message = "sbatch ignores this: a directive begins the line with exactly #SBATCH."
                yield warning(message, "script", fix, line=number)
        elif line.startswith(("#BSUB", "#PBS")):
            message = "This is for another scheduler. sbatch reads some such lines, in its own way."
            yield warning(message, "script", line=number)
    for option, winner in header.overruled():
        message = f"sbatch ignores this --{option.name}: the one on line {winner.line} counts."
        yield warning(message, "script", line=option.line)
