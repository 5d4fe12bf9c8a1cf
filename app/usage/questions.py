"""What a page or an API call asks of the figures. Both take the same parameters."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Query
from sqlmodel import Session

from app.accounts.models import Person
from app.db import now
from app.errors import Invalid
from app.usage.figures import MEASURES, Measure
from app.usage.keeper import Books
from app.usage.periods import DEFAULT, Period
from app.usage.scopes import Dimension, Scope, scope_for
from app.usage.spans import stamp


@dataclass(frozen=True)
class Question:
    group: str
    mine: bool
    period: Period
    narrowing: dict[Dimension, str]

    def scope(self, session: Session, viewer: Person) -> Scope:
        scope = scope_for(session, viewer, self.period.now, self.group, mine=self.mine)
        for dimension, key in self.narrowing.items():
            scope = scope.only(dimension, {key})
        return scope


async def _question(
    books: Books,
    group: str = "",
    mine: bool = False,
    period: str = "",
    first: Annotated[str, Query(alias="from", description="A date, or a moment")] = "",
    last: Annotated[str, Query(alias="to", description="The last date, or a moment")] = "",
    member: str | None = None,
    project: str | None = None,
    cluster: str | None = None,
    account: str | None = None,
    template: str | None = None,
    gpu: str | None = None,
) -> Question:
    if period or not (first or last):
        asked = Period.named(books.calendar, stamp(now()), period or DEFAULT)
    else:
        asked = Period.between(books.calendar, stamp(now()), first, last)
    keys = zip(Dimension, (member, project, cluster, account, template, gpu), strict=True)
    return Question(group, mine, asked, {by: key for by, key in keys if key is not None})


Asked = Annotated[Question, Depends(_question)]


def measure_named(name: str) -> Measure:
    if name not in MEASURES:
        raise Invalid(f"Choose a measure from: {', '.join(MEASURES)}.", field="measure")
    return MEASURES[name]
