"""The empty files that a composed script leaves: ID.start, ID.exit.CODE, and those for results.

They are hints that something has happened. Only the scheduler says what.
"""

import re
from collections import defaultdict
from collections.abc import Iterable

from app.jobs.models import NO_TASK, Job

_NAME = re.compile(r"([0-9]+)(?:_([0-9]{1,9}))?\.(?:start|copied|saved|empty|exit\.([0-9]{1,3}))")


def is_of_a_task(name: str) -> bool:
    return "_" in name


class Marks:
    def __init__(self, names: Iterable[str] = ()) -> None:
        # For each job id and task, its marks' names with their exit codes.
        self._jobs: dict[str | None, dict[int, dict[str, int | None]]] = defaultdict(dict)
        for match in filter(None, map(_NAME.fullmatch, names)):
            task = int(match[2]) if match[2] else NO_TASK
            code = int(match[3]) if match[3] else None
            self._jobs[match[1]].setdefault(task, {})[match[0]] = code

    def started_tasks(self, job: Job) -> set[int]:
        return set(self._of(job))

    def exit_code(self, job: Job, task: int) -> int | None:
        """None also if several attempts left different ones."""
        codes = [code for code in self._of(job).get(task, {}).values() if code is not None]
        return codes[0] if len(codes) == 1 else None

    def results(self, job: Job, task: int) -> str | None:
        endings = {name.rpartition(".")[2] for name in self.names(job, task)}
        return next((word for word in ("saved", "copied", "empty") if word in endings), None)

    def names(self, job: Job, task: int) -> list[str]:
        return list(self._of(job).get(task, {}))

    def _of(self, job: Job) -> dict[int, dict[str, int | None]]:
        return self._jobs.get(job.scheduler_id, {})
