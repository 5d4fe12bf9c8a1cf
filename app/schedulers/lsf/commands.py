"""Calling LSF's commands so that their answers can be read, and only the jobs meant are hit."""

from collections.abc import Sequence

from app.remote.commands import LONGEST_REPORT, Command
from app.schedulers.base import Selection
from app.schedulers.lsf.directives import FIRST_TASK
from app.spec.arrays import format_tasks, parse_tasks

# Times are printed with no zone and by default with no year.
_ENV = {"TZ": "UTC", "LC_ALL": "C", "LSB_DISPLAY_YEAR": "Y"}

NOTHING_THERE = (
    "^(No (matching |unfinished )?job found"
    "|Job <[^>]*>( is not found|: (Job has already finished|No matching job found)))"
)
# LSF's commands also exit with 255 when they have merely found nothing, or not all.
_FORGIVING = f"""
said=$("$@" 2>&1); status=$?
printf '%s\\n' "$said"
((status == 0)) || grep -Eq '{NOTHING_THERE}' <<<"$said"
"""
# bkill and bstop cannot pick among an array's tasks by state. With no id left, they are not called.
_BY_STATE = """
set -o pipefail
bjobs -noheader -o 'stat jobid jobindex' "${@:3}" |
    awk -v states="^($1)$" '$1 ~ states && $2 + 0 > 0 { print $2 ($3 + 0 ? "[" $3 "]" : "") }' |
    xargs -r $2
"""


def call(*argv: str) -> Command:
    return Command(["bash", "-c", _FORGIVING, "lsf", *argv], env=_ENV, limit=LONGEST_REPORT)


def on_those_in(states: str, action: str, jobs: Sequence[Selection]) -> Command:
    return call("bash", "-c", _BY_STATE, "lsf", states, action, *ids(jobs))


def ids(jobs: Sequence[Selection]) -> list[str]:
    if not jobs:
        raise ValueError("Without an id, LSF would take the latest job")
    return [_id(job) for job in jobs]


def _id(job: Selection) -> str:
    if not (tasks := parse_tasks(job.tasks)):
        return job.scheduler_id
    if tasks[0] < FIRST_TASK:
        raise ValueError("To LSF, task 0 is the whole array")
    return f"{job.scheduler_id}[{format_tasks(tasks)}]"
