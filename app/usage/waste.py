"""Where hours were lost, by member and by what they worked on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from app.usage.figures import Figures
from app.usage.reports import Report, grouped

SHOWN = 5
REPEATED = 2


class Work(NamedTuple):
    member: str
    project: str
    template: str


Ranking = list[tuple[Work, Figures]]


@dataclass(frozen=True)
class Waste:
    """Three lists, since their hours are of different kinds."""

    idle_gpus: Ranking
    spare_memory: Ranking
    failures: Ranking


def waste_in(report: Report) -> Waste:
    report.scope.require_detail()
    work_of = {
        strand_id: Work(labels.member, labels.project, labels.template)
        for strand_id, labels in report.scope.labels.items()
    }
    works = grouped(report.cells, work_of).items()

    def worst(lost: Callable[[Figures], tuple[int, ...]]) -> Ranking:
        losers = [(work, figures) for work, figures in works if any(lost(figures))]
        return sorted(losers, key=lambda loser: lost(loser[1]), reverse=True)[:SHOWN]

    return Waste(
        idle_gpus=worst(lambda figures: (figures.idle_gpu,)),
        spare_memory=worst(lambda figures: (figures.spare_ram,)),
        failures=worst(_lost_to_failures),
    )


def _lost_to_failures(figures: Figures) -> tuple[int, ...]:
    lost = figures.failed_gpu, figures.failed_cpu, figures.failed
    return lost if figures.failed >= REPEATED else ()
