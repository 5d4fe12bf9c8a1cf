# What a job is doing on this node, as JSON. Usage: NAME=VALUE SCRATCH_VARIABLE
#
# Passed to `python3 -c` inside the job, so it uses only Python 3.6's standard library.

import contextlib
import json
import os
import shutil
import subprocess
import sys
import time
from typing import Any, Dict, List, Optional

Json = Dict[str, Any]

MOST_PROCESSES = 30
INTERVAL = 0.3
GPU_FIELDS = ("index", "name", "utilization.gpu", "memory.used", "memory.total")


def read(pid: str, name: str) -> str:
    with open(f"/proc/{pid}/{name}", "rb") as file:
        return file.read().decode(errors="replace")


def environments(sign: str) -> Dict[str, Dict[str, str]]:
    """Those of the job's processes, by process id."""
    found = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            entries = read(pid, "environ").split("\0")
            if sign in entries and int(pid) != os.getpid():
                found[pid] = dict(entry.partition("=")[::2] for entry in entries)
    return found


def status(pid: str) -> List[str]:
    """The fields of proc(5)'s stat that follow the name, which may hold anything."""
    return read(pid, "stat").rpartition(")")[2].split()


def cpu_seconds(pid: str) -> float:
    return sum(map(int, status(pid)[11:13])) / os.sysconf("SC_CLK_TCK")


def processes(pids: List[str]) -> List[Json]:
    before, found = {}, []
    for pid in pids:
        with contextlib.suppress(OSError):
            before[pid] = cpu_seconds(pid)
    time.sleep(INTERVAL)
    for pid, seconds in before.items():
        with contextlib.suppress(OSError):
            found.append(
                {
                    "pid": int(pid),
                    "cpu": (cpu_seconds(pid) - seconds) / INTERVAL,
                    "memory": int(status(pid)[21]) * os.sysconf("SC_PAGE_SIZE"),
                    "command": read(pid, "cmdline").replace("\0", " ").strip()[:300],
                }
            )
    return sorted(found, key=lambda process: (process["cpu"], process["memory"]), reverse=True)


def output(argv: List[str], timeout: float) -> Optional[str]:
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        done = subprocess.run(argv, stdout=subprocess.PIPE, timeout=timeout)
        return done.stdout.decode(errors="replace")
    return None


def gpus(visible: Optional[str]) -> Optional[List[Json]]:
    query = ["nvidia-smi", "--format=csv,noheader,nounits", f"--query-gpu={','.join(GPU_FIELDS)}"]
    text = output([*query, f"--id={visible}"] if visible else query, 8)
    if text is None:
        return None
    rows = (line.split(", ") for line in text.splitlines())
    names = ("index", "name", "use", "used", "total")
    return [dict(zip(names, row)) for row in rows if len(row) == len(names)]


def scratch(folder: Optional[str]) -> Optional[Json]:
    if not folder or not os.path.isdir(folder):
        return None
    kilobytes = (output(["du", "-skx", "--", folder], 3) or "").partition("\t")[0]
    used = int(kilobytes) * 1024 if kilobytes.isdigit() else None
    return {"path": folder, "used": used, "free": shutil.disk_usage(folder).free}


def main(sign: str, scratch_variable: str) -> Json:
    found = environments(sign)

    def variable(name: str) -> Optional[str]:
        # A script may have set it only for what it started, so the youngest are asked first.
        places = [*reversed(list(found.values())), os.environ]
        return next((place[name] for place in places if place.get(name)), None)

    running = processes(list(found))
    return {
        "processes": running[:MOST_PROCESSES],
        "process_count": len(running),
        "gpus": gpus(variable("CUDA_VISIBLE_DEVICES")),
        "scratch": scratch(variable(scratch_variable)),
    }


if __name__ == "__main__":
    print("\n" + json.dumps(main(*sys.argv[1:])))
