"""How much one answer may say. A few bytes can stand for many tasks, or for years of use."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from app.remote.errors import AnswerTooLong
from app.schedulers.reports import Report
from app.spec.arrays import parse_tasks

log = logging.getLogger(__name__)


MOST_REPORTS = 50_000
MOST_WAITING = 500_000
MOST_DAYS = 200_000  # Of all runs together.
LONGEST_TEXT = 1024  # Slurm's own limit for a job's name.
LONGEST_IN_TRAIL = 16_384


def bounded(reports: Iterable[Report]) -> list[Report]:
    """Give them lazily, so that reading stops where the answer is refused."""
    taken: list[Report] = []
    waiting, days, moment = 0, 0, datetime.now(UTC)
    for report in reports:
        taken.append(_trimmed(report))
        waiting += len(parse_tasks(report.task_range))
        if report.started_at:
            days += max(((report.ended_at or moment) - report.started_at).days, 0)
        for count, most, what in (
            (len(taken), MOST_REPORTS, "jobs and tasks"),
            (waiting, MOST_WAITING, "waiting tasks"),
            (days, MOST_DAYS, "days of running"),
        ):
            if count > most:
                raise AnswerTooLong(f"Its answer lists over {most:,} {what}, which is too many.")
    return taken


def readable[T](records: Iterable[T], read: Callable[[T], Report]) -> Iterator[Report]:
    """Skips the others, with one line in the log however many they are."""
    skipped, problem = 0, ""
    for record in records:
        try:
            yield read(record)
        except ValueError as error:
            skipped, problem = skipped + 1, str(error)
    if skipped:
        log.warning("Skipped %d of a scheduler's records, the last for: %.200s", skipped, problem)


def _trimmed(report: Report) -> Report:
    """Words are cut short. Part of a path or a command would mislead, so those are left out."""
    words = _longer_than(LONGEST_TEXT, report)
    words.pop("task_range", None)
    paths = _longer_than(LONGEST_IN_TRAIL, report.trail)
    if not words and not paths:
        return report
    cut = {name: said[:LONGEST_TEXT] for name, said in words.items()}
    return replace(report, **cut, trail=replace(report.trail, **dict.fromkeys(paths)))


def _longer_than(longest: int, value: object) -> dict[str, Any]:
    fields = vars(value).items()
    return {name: said for name, said in fields if isinstance(said, str) and len(said) > longest}
