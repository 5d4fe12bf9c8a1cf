"""Asking LSF about its queues, and how it counts a reservation."""

import re
from typing import Any

from app.schedulers.base import Query
from app.schedulers.lsf import commands
from app.spec.inventory import Partition, Queue
from app.spec.quantities import MINUTE

Part = dict[str, Any]


def queries(*, thorough: bool) -> list[Query[Part]]:
    load = Query(commands.call("bqueues", "-l"), read_queues)
    return [load, Query(commands.call("bparams", "-a"), read_parameters)] if thorough else [load]


def read_queues(text: str) -> Part:
    partitions, queues = [], {}
    for name, about in re.findall(r"(?ms)^QUEUE: (\S+)(.*?)(?=^QUEUE: |\Z)", text):
        # A default limit comes before the maximum, and binds nobody who names their own.
        binding = re.sub(r"(?s)DEFAULT LIMITS:.*?(MAXIMUM LIMITS:|\Z)", "", about)
        limit = re.search(r"RUNLIMIT\s+([0-9]{1,9})(?:\.[0-9]+)? min", binding)
        partitions.append(Partition(name=name, max_time=int(limit[1]) * MINUTE if limit else None))
        if table := re.search(r"(?m)^(PRIO .*)\n(.*)", about):
            row = dict(zip(table[1].split(), table[2].split(), strict=False))
            if all(re.fullmatch(r"[0-9]{1,9}", row.get(key, "")) for key in ("RUN", "PEND")):
                queues[name] = Queue(running=int(row["RUN"]), waiting=int(row["PEND"]))
    return {"partitions": partitions, "queues": queues}


def read_parameters(text: str) -> Part:
    per_core = re.search(r"(?mi)^\s*RESOURCE_RESERVE_PER_(TASK|SLOT) *= *Y", text)
    return {"reserves_per_cpu": bool(per_core)}
