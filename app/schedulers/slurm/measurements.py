"""Reading what jobs have used, from sacct's step rows and from sstat."""

import re
from collections import defaultdict
from collections.abc import Sequence

from app.schedulers.reports import Usage
from app.schedulers.slurm.units import read_size, read_time

SSTAT_FIELDS = ("JobID", "NTasks", "MaxRSS", "TRESUsageInTot")

Step = tuple[str | None, str | None]  # NTasks and MaxRSS.


def of_steps(steps: Sequence[Step], cpu_seconds: float | None) -> Usage:
    """MaxRSS is the peak of a step's largest task. Steps mostly follow each other, so none add."""
    peaks = []
    for tasks, rss in steps:
        count = int(tasks) if re.fullmatch(r"[1-9][0-9]{0,8}", tasks or "") and tasks else 1
        # Here a bare number is bytes.
        in_bytes = re.fullmatch(r"[0-9]{1,18}", rss or "")
        size = read_size(f"{int(in_bytes[0]) // 1024}K" if in_bytes else rss or "")
        if size:
            peaks.append((size * count, count > 1))
    peak, is_estimate = max(peaks, default=(None, False))
    return Usage(cpu_seconds, peak, is_estimate)


def read_cpu_time(text: str | None) -> float | None:
    whole, fraction = read_time(text or ""), re.search(r"\.[0-9]+$", text or "")
    return None if whole is None else whole + float(fraction[0] if fraction else 0)


def read_sstat(text: str) -> dict[str, Usage]:
    steps, seconds = defaultdict[str, list[Step]](list), defaultdict[str, float](float)
    rows = re.finditer(r"(?m)^(([0-9_+]+)\.\w+)\|(.*)\|(.*)\|(.*)$", text)
    # Given the task that has its array's id, sstat lists the other tasks once more.
    for job, tasks, rss, totals in {row[1]: row.groups()[1:] for row in rows}.values():
        steps[job].append((tasks, rss))
        cpu = re.search(r"\bcpu=([^,]+)", totals)
        seconds[job] += read_cpu_time(cpu and cpu[1]) or 0
    return {job: of_steps(found, seconds[job]) for job, found in steps.items()}
