"""What stands around every page of a template, whatever its kind."""

from typing import Any

from sqlmodel import Session

from app.accounts.models import Person
from app.library import sharing
from app.library.access import Opened


def context(session: Session, person: Person, opened: Opened) -> dict[str, Any]:
    """For `library/template.html`."""
    return {
        "opened": opened,
        "here": f"/templates/{opened.template.id}",
        "pins": sharing.pins(session, person, opened.template),
        "can_take_over": sharing.can_take_over(session, person, opened.template),
    }
