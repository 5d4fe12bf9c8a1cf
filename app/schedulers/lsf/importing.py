"""From a script to the spec that asks LSF for the same. What has no field stays a directive."""

import math
import re
from collections.abc import Iterator, Sequence

from app.schedulers.base import Imported
from app.schedulers.headers import Option
from app.schedulers.importing import Plain, Reader
from app.schedulers.lsf import habits, plan
from app.schedulers.lsf.options import (
    Header,
    as_directives,
    directive_lines,
    read_script,
    split_name,
)
from app.schedulers.lsf.units import read_size, read_time
from app.spec.body.launching import TASK_STARTER
from app.spec.findings import Finding, Fix, info, warning
from app.spec.quantities import format_duration
from app.spec.site import Target


def _time(text: str) -> str:
    """One that bsub would refuse, such as 4:00:00, is left for the field to read as it is meant."""
    return format_duration(seconds) if (seconds := read_time(text)) else text


def _operand(condition: str) -> str:
    return re.split(r"[=>]", condition)[-1].strip()


_PLAIN: Plain = {
    "-W": ("time", _time),
    "-cwd": ("workdir", str),
    "-q": ("partition", str),
    "select:model": ("cpu_model", _operand),
}
_MAIL = {"-B": ["begin"], "-N": ["end", "fail"], "-Ne": ["fail"]}
_GPU_PARTS = (
    *("gpu:num", "gpu:gmodel", "gpu:gmem"),
    *("rusage:ngpus_excl_p", "rusage:ngpus_physical", "select:gpu_model0", "select:gpu_mtotal0"),
)


def read(script: str, target: Target, overrides: Sequence[str] = ()) -> Imported:
    header, site = read_script(script, overrides), habits.site_of(target)
    reader = _Reader(header)
    reader.take_plain(_PLAIN)
    reader.read_name()
    reader.read_cores(starts_tasks=bool(TASK_STARTER.search(re.sub(r"(?m)^#.*", "", script))))
    reader.read_memory(site)
    reader.read_gpus(site)
    reader.read_mail()
    reader.take_plain({site.profile.account_option: ("account", str)})

    # Of a command line's options, those that the form has taken need no mending.
    to_check = [o for o in header.effective().values() if o.line or o.name in reader.left]
    findings = [*header.errors("script"), *plan.refusals(to_check), *_ignored(script, header)]
    further = as_directives(reader.left.values())
    return reader.finish(script, directive_lines(script), further, findings)


class _Reader(Reader[Option]):
    def read_name(self) -> None:
        name, tasks = split_name(self.value("-J"))
        if tasks and "$" in tasks:
            message = f"The tasks were {tasks}, which a shell filled in. Enter the numbers."
            self.notes.append(warning(message, "array"))
            self.fields["array"] = "1"
            del self.left["-J"]
        elif tasks is not None and not self.take("array", tasks, "-J"):
            return
        self.take("name", name, "-J")

    def read_cores(self, *, starts_tasks: bool) -> None:
        """Slots are tasks if the script starts tasks or spreads them, and else one task's CPUs."""
        if "-x" in self.left:
            self.take("whole_nodes", True, "-x")
        if not re.fullmatch(r"[1-9][0-9]{0,5}", self.value("-n")):
            return
        slots, span = int(self.value("-n")), self.value("span:")
        tile = re.fullmatch(r"ptile=([1-9][0-9]{0,5})", span)
        on_one_host = span == "hosts=1" or bool(tile and int(tile[1]) >= slots)
        if tile and not on_one_host:
            self.take("tasks", slots, "-n")
            self.take("tasks_per_node", tile[1], "span:")
            self.fields["nodes"] = math.ceil(slots / int(tile[1]))
        elif starts_tasks:
            self.take("tasks", slots, "-n")
            if on_one_host:
                self.take("nodes", 1, "span:")
        else:
            self.take("cpus", slots, "-n", *(["span:"] if on_one_host else []))
            if slots > 1 and not span:
                self.notes.append(info("The cores will all be on one node.", "cpus"))

    def read_memory(self, site: Target) -> None:
        profile = site.profile
        for name in (f"rusage:{profile.scratch_resource}", "rusage:tmp"):
            if "scratch" not in self.fields:
                self._take_reservation("scratch", name, "MB", site)
        if self._take_reservation("memory", "rusage:mem", profile.memory_unit, site):
            self.fields["memory_per"] = "cpu"
        # A limit that differs from the reservation was meant to, and stays.
        limit = read_size(self.value("-M"), habits.limit_unit(site))
        reserved = self.spec.memory or limit
        if limit and reserved and math.isclose(limit, reserved, rel_tol=0.01):
            self.take("memory", f"{limit}M", "-M")

    def _take_reservation(self, field: str, name: str, unit: str, site: Target) -> bool:
        """Take it as the amount on one node, and say whether it was given for each core."""
        amount, _, scope = self.value(name).partition("/")
        scope = scope or ("task" if habits.reserves_per_core(site) else "host")
        factors = {"task": self.spec.cpus_on_a_node, "host": 1, "job": 1 / (self.spec.nodes or 1)}
        size = math.ceil((read_size(amount, unit) or 0) * factors.get(scope, 0))
        return self.take(field, f"{size}M", name) and scope == "task"

    def read_gpus(self, site: Target) -> None:
        asks_by_option = any(name.startswith("gpu:") for name in self.left)
        amount = (self.value("gpu:num") or "1") if asks_by_option else ""
        reserved = self.value("rusage:ngpus_excl_p") or self.value("rusage:ngpus_physical")
        count, _, scope = (amount or reserved).partition("/")
        if not re.fullmatch(r"[0-9]{1,4}", count):
            return
        per_slot = scope == "task" or (amount and not scope and site.inventory.reserves_per_cpu)
        floor = read_size(self.value("gpu:gmem"), site.profile.memory_unit) or read_size(
            _operand(self.value("select:gpu_mtotal0"))
        )
        gpus = {
            "count": int(count) * ((self.spec.cpus or 1) if per_slot else 1),
            "per": "task" if per_slot and self.spec.tasks else None,
            "model": self.value("gpu:gmodel") or _operand(self.value("select:gpu_model0")) or None,
            "min_memory": floor and f"{floor}M",
        }
        exclusive = ["gpu:j_exclusive"] if self.value("gpu:j_exclusive") == "yes" else []
        self.take("gpus", gpus, *_GPU_PARTS, *exclusive)

    def read_mail(self) -> None:
        events = [event for name, events in _MAIL.items() if name in self.left for event in events]
        mail = {"on": list(dict.fromkeys(events)), "address": self.value("-u") or None}
        self.take("mail", mail, *_MAIL, "-u")


def _ignored(script: str, header: Header) -> Iterator[Finding]:
    """Lines that look like directives, but do not do what they seem to."""
    for number, line in enumerate(script.split("\n"), 1):
        if (match := re.match(r"(?i)\s*# ?BSUB(\s+-.*)", line)) and not line.startswith("#BSUB"):
            fix = Fix(label="Make it count", field="script", line=number, value=f"#BSUB{match[1]}")
            message = "This is only a comment: a directive begins the line with exactly #BSUB."
            yield warning(message, "script", fix, line=number)
    for option, winner in header.overruled():
        message = f"Line {winner.line} asks for this again, and only that one is passed on."
        yield warning(message, "script", line=option.line)
