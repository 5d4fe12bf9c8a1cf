"""The template that a form began from, directly or through an earlier job."""

import contextlib
import re

from sqlmodel import Session

from app.accounts.models import Person
from app.composer.form import Values
from app.errors import NotFound
from app.jobs import records
from app.jobs.drafts import Origin
from app.library import access, running


def of(session: Session, person: Person, values: Values) -> Origin | None:
    with contextlib.suppress(NotFound):  # The form holds the whole job, so it runs all the same.
        if match := re.fullmatch(r"([0-9]{1,18})/([0-9]{1,9})", values.get("template", "")):
            return running.origin_of(access.opened(session, person, int(match[1]), int(match[2])))
        if earlier := earlier_job(values):
            return Origin.of(records.own_job(session, person, earlier).job)
    return None


def earlier_job(values: Values) -> int | None:
    return int(text) if re.fullmatch(r"[0-9]{1,18}", text := values.get("again", "")) else None
