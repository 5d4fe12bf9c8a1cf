"""What a run's GPUs did over time, thinned out so that a week takes no more room than an hour."""

import re
from typing import Literal

from pydantic import BaseModel

from app.spec.body.sampling import INTERVAL

MOST_POINTS = 240
MOST_CARDS = 64
BUSY = 5  # Per cent.
IDLE_AFTER = 30 * 60

# A card that is divided into slices reports its use as [N/A].
_SAMPLE = re.compile(
    r"(?m)^([0-9]{10}), ([0-9]{1,3}), ([0-9]{1,3}|\[[^],\n]*]), ([0-9]{1,8}), ([0-9]{1,8})$"
)


class Point(BaseModel):
    use_sum: int = 0
    use_count: int = 0
    memory: int = 0  # The peak.

    @property
    def use(self) -> float | None:
        return self.use_sum / self.use_count if self.use_count else None

    def add(self, other: Point) -> None:
        self.use_sum += other.use_sum
        self.use_count += other.use_count
        self.memory = max(self.memory, other.memory)


class Card(BaseModel):
    capacity: int
    busy_at: int  # Seconds into the run.
    seen_at: int
    points: dict[int, Point] = {}  # By seconds into the run, divided by the series' step.

    @property
    def idle_for(self) -> int:
        return self.seen_at - self.busy_at


class Series(BaseModel):
    step: int = INTERVAL
    cards: dict[int, Card] = {}

    def read(self, text: str, start: float) -> None:
        """Add whole lines of samples. Those from before `start` are an earlier attempt's."""
        for moment, index, use, memory, capacity in _SAMPLE.findall(text):
            if (at := int(moment) - int(start)) < 0 or int(index) >= MOST_CARDS:
                continue
            new = Card(capacity=int(capacity), busy_at=at, seen_at=at)
            card = self.cards.setdefault(int(index), new)
            card.seen_at = max(card.seen_at, at)
            if not use.isdigit() or int(use) >= BUSY:
                card.busy_at = card.seen_at
            while at // self.step >= MOST_POINTS:
                self._halve()
            known = {"use_sum": min(int(use), 100), "use_count": 1} if use.isdigit() else {}
            sample = Point(memory=int(memory), **known)
            card.points.setdefault(at // self.step, Point()).add(sample)

    @property
    def total(self) -> Point:
        total = Point()
        for card in self.cards.values():
            for point in card.points.values():
                total.add(point)
        return total

    @property
    def seconds(self) -> int:
        return max(self.step, *(card.seen_at for card in self.cards.values()))

    def lines(self, of: Literal["use", "memory"]) -> dict[str, list[tuple[int, float]]]:
        """For each card, its values by seconds into the run."""
        return {
            f"GPU {index}": [
                (position * self.step, value)
                for position, point in sorted(card.points.items())
                if (value := getattr(point, of)) is not None
            ]
            for index, card in sorted(self.cards.items())
        }

    @property
    def idle_cards(self) -> int:
        return sum(card.idle_for >= IDLE_AFTER for card in self.cards.values())

    def _halve(self) -> None:
        self.step *= 2
        for card in self.cards.values():
            points, card.points = card.points, {}
            for position, point in points.items():
                card.points.setdefault(position // 2, Point()).add(point)
