"""The known ways to fail, which signatures.toml lists."""

import re
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Literal

from app.jobs.models import Run
from app.schedulers.reports import State
from app.spec.values import Value


class Signature(Value):
    name: str
    title: str
    remedy: str
    rank: Literal["cause", "symptom", "echo"] = "cause"
    states: list[State] = []
    scheduler: re.Pattern[str] | None = None
    log: list[re.Pattern[str]] = []
    wrapped: bool = False
    explains: list[str] = []
    repair: str | None = None

    def is_verdict_on(self, run: Run) -> bool:
        if self.scheduler:
            said = self.scheduler.search(f"{run.scheduler_state} {run.reason or ''}")
            return bool(said) and (not self.states or run.state in self.states)
        return run.state in self.states

    def search(self, line: str) -> re.Match[str] | None:
        return next(filter(None, (pattern.search(line) for pattern in self.log)), None)

    def words(self, details: Mapping[str, str]) -> tuple[str, str]:
        """The title and the remedy, with `{name|otherwise}` filled in."""

        def fill(text: str) -> str:
            return re.sub(r"\{(\w+)\|([^}]*)}", lambda m: details.get(m[1], m[2]), text)

        return fill(self.title), fill(self.remedy)


@cache
def signatures() -> dict[str, Signature]:
    text = Path(__file__).with_suffix(".toml").read_text()
    return {name: Signature(name=name, **table) for name, table in tomllib.loads(text).items()}
