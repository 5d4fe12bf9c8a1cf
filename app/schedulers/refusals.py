"""Turning a scheduler's refusal into advice, beside the field concerned."""

import re
from collections.abc import Iterable

from app.schedulers.reports import Refused

# What the scheduler says, the field concerned, and what to tell the member.
Advice = tuple[str, str | None, str]


def explain_refusal(scheduler: str, said: str, known: Iterable[Advice]) -> Refused:
    """The first piece of advice that matches wins."""
    quoted = f"{scheduler} said: {said}"
    for signature, field, advice in known:
        if re.search(signature, said):
            return Refused(f"{advice} {quoted}", field)
    return Refused(f"The job was refused. {quoted}")
