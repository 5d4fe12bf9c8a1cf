"""Asking Slurm what the cluster has, and how busy it is."""

import re
from collections import Counter, defaultdict
from typing import Any

from app.schedulers.base import Query
from app.schedulers.slurm.replies import SEPARATOR, query_command, read_rows
from app.schedulers.slurm.units import read_size, read_time
from app.spec.inventory import NodeKind, Partition, Queue, Share
from app.spec.site import Target

Part = dict[str, Any]

NODE_FIELDS = (
    *("NodeList", "Partition", "Time", "StateLong", "CPUs"),
    *("Memory", "Disk", "Features", "Gres", "GresUsed"),
)


def load() -> list[Query[Part]]:
    columns = ",".join(f"{name}:0{SEPARATOR}" for name in NODE_FIELDS)
    sinfo = query_command("sinfo", "--all", "--Node", "--noheader", f"--Format={columns}")
    squeue = query_command("squeue", "--all", "--noheader", "--states=PD,R", "--format=%t %P")
    sshare = query_command("sshare", "--Users", "-nP", "--format=Account,FairShare")
    return [
        Query(sinfo, read_nodes),
        Query(squeue, _read_queues),
        Query(sshare, _read_shares),
    ]


def settings(target: Target) -> list[Query[Part]]:
    associations = query_command(
        "sacctmgr", "-nP", "show", "assoc", f"user={target.user}", "format=account,qos"
    )
    return [
        Query(associations, lambda text: _read_associations(text, target)),
        Query(query_command("scontrol", "show", "config"), _read_config),
    ]


def read_nodes(text: str) -> Part:
    """sinfo gives a row for each node and partition."""
    rows, partitions_of, limits = {}, defaultdict(list), {}
    for row in read_rows(text, NODE_FIELDS):
        partition = (row["Partition"] or "").rstrip("*")
        rows[row["NodeList"]] = row
        partitions_of[row["NodeList"]].append(partition)
        limits[partition] = read_time(row["Time"] or "")

    kinds: Counter[str] = Counter()
    free: Counter[str] = Counter()
    for node, row in rows.items():
        gpus = read_gpus(row["Gres"] or "")
        floor = re.search(r"gpumem:(?:no_consume:)?([0-9]+[MG])", row["Gres"] or "")
        kind = NodeKind(
            count=1,
            cpus=_number(row["CPUs"]),
            memory=_number(row["Memory"]),
            scratch=_number(row["Disk"]),
            gpus=gpus,
            gpu_memory=read_size(floor[1]) if floor else None,
            features=sorted(filter(None, (row["Features"] or "").split(","))),
            partitions=sorted(partitions_of[node]),
        )
        kinds[kind.model_dump_json()] += 1
        if row["StateLong"] in ("idle", "mixed", "idle~", "mixed-", "completing"):
            free += gpus - read_gpus(row["GresUsed"] or "")
    return {
        "nodes": [
            NodeKind.model_validate_json(kind).model_copy(update={"count": count})
            for kind, count in kinds.items()
        ],
        "partitions": [Partition(name=name, max_time=limit) for name, limit in limits.items()],
        "free_gpus": dict(free),
    }


def read_gpus(gres: str) -> Counter[str]:
    """From such as gpu:t4:2(S:0,2),gpu:l4:1(S:1),gpumem:16G."""
    counts: Counter[str] = Counter()
    for item in re.sub(r"\((S|IDX):[^)]*\)", "", gres).split(","):
        if match := re.fullmatch(r"gpu(?::([^:]+))?:([0-9]{1,6})", item):
            counts[(match[1] or "").replace("(null)", "")] += int(match[2])
    return +counts


def _number(text: str | None) -> int:
    match = re.match(r"[0-9]{1,12}", text or "")
    return int(match[0]) if match else 0


def _read_queues(text: str) -> Part:
    counts = Counter(
        (partition, state)
        for state, partitions in re.findall(r"(?m)^(PD|R) (\S+)$", text)
        for partition in partitions.split(",")
    )
    return {
        "queues": {
            name: Queue(running=counts[name, "R"], waiting=counts[name, "PD"]) for name, _ in counts
        }
    }


def _read_shares(text: str) -> Part:
    rows = dict(re.findall(r"(?m)^\s*([^|\s]+)\|([01]\.[0-9]+)$", text))
    return {"shares": [Share(account=account, factor=factor) for account, factor in rows.items()]}


def _read_associations(text: str, target: Target) -> Part:
    rows = re.findall(r"(?m)^([^|\s]+)\|(\S*)$", text)
    suffixes = "|".join(map(re.escape, target.profile.account_suffixes))
    return {
        "accounts": sorted({re.sub(f"({suffixes})$", "", account) for account, _ in rows}),
        "qos": sorted({name for _, names in rows for name in names.split(",") if name}),
    }


def _read_config(text: str) -> Part:
    config = dict(re.findall(r"(?m)^(\w+) += (.*)$", text))
    size = _number(config.get("MaxArraySize"))
    version = re.match(r"([0-9]{2})\.([0-9]{2})", config.get("SLURM_VERSION", ""))
    return {
        "version": (int(version[1]), int(version[2])) if version else None,
        "highest_task": size - 1 if size else None,
        "others_are_hidden": "jobs" in config.get("PrivateData", ""),
    }
