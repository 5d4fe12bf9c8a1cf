"""Who holds which GPUs now."""

from collections import Counter
from dataclasses import dataclass, field

from sqlmodel import Session, col, select

from app.usage.freshness import STALE_AFTER
from app.usage.ledger.models import Entry
from app.usage.scopes import Scope
from app.usage.spans import covers


@dataclass
class Holding:
    member: str
    gpus: Counter[str] = field(default_factory=Counter)  # By model.
    underused: int = 0

    @property
    def count(self) -> int:
        return self.gpus.total()


def holdings(session: Session, scope: Scope, now: int) -> list[Holding]:
    """From the runs that are under way, as far as anyone has heard lately."""
    query = select(Entry.strand_id, Entry.gpu, Entry.idle_gpu).where(
        col(Entry.is_open).is_(True), Entry.until >= now - STALE_AFTER, Entry.gpu > 0
    )
    held: dict[str, Holding] = {}
    for strand_id, thousandths, idle in session.exec(query):
        if (labels := scope.labels.get(strand_id)) and covers(scope.times[strand_id], now):
            holding = held.setdefault(labels.member, Holding(labels.member))
            holding.gpus[labels.gpu] += (count := thousandths // 1000)
            holding.underused += count if idle else 0
    return sorted(held.values(), key=lambda holding: (-holding.count, holding.member))
