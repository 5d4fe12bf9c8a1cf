"""Asking accounting about particular jobs. It lists every task of an array, however many."""

import contextlib
from collections.abc import Iterator, Sequence
from datetime import timedelta

from app.jobs.tracking.asking import Round
from app.jobs.tracking.reconciling import Answers
from app.jobs.tracking.tracked import Tracked
from app.remote.errors import AnswerTooLong, RemoteError
from app.schedulers.bounds import MOST_REPORTS
from app.schedulers.reports import Report

TASKS_PER_QUERY = 20_000


async def look_up(asking: Round, wanted: Sequence[Tracked], answers: Answers) -> str | None:
    """Add to the answers what accounting says. Returns its complaint, if it has one."""
    for group in _in_groups(wanted):
        if len(answers.history) > MOST_REPORTS:
            break  # The others are still wanted in the next round.
        try:
            # What is too long to hear is as good as forgotten, and must not hold up the rest.
            with contextlib.suppress(AnswerTooLong):
                if asking.connection.has_accounting:
                    answers.history = [*answers.history, *await _history_of(asking, group)]
        except RemoteError as error:
            if not asking.means_no_accounting(error):
                return error.message[:300]
            asking.connection.has_accounting = False
        answers.looked_up |= {one.job.id for one in group}
    return None


async def _history_of(asking: Round, group: Sequence[Tracked]) -> list[Report]:
    scheduler, target, jobs = asking.scheduler, asking.target, [one.job for one in group]
    history = []
    if ids := [job.scheduler_id for job in jobs if job.scheduler_id]:
        history += await asking.ask(scheduler.history(target, ids))
    if unsure := [job.created_at for job in jobs if not job.scheduler_id]:
        history += await asking.ask(scheduler.between(target, min(unsure) - timedelta(minutes=1)))
    return history


def _in_groups(wanted: Sequence[Tracked]) -> Iterator[list[Tracked]]:
    """The smallest first. An array that fills a question has it to itself."""
    sized = [(len(one.runs) + len(one.unstarted_tasks()), one) for one in wanted]
    group: list[Tracked] = []
    tasks = 0
    for size, one in sorted(sized, key=lambda pair: pair[0]):
        if group and tasks + size > TASKS_PER_QUERY:
            yield group
            group, tasks = [], 0
        group.append(one)
        tasks += size
    if group:
        yield group
