from enum import StrEnum

from sqlmodel import Session


class Event(StrEnum):
    START = "start"
    END = "end"
    FAILURE = "failure"
    IDLE_GPU = "idle_gpu"


def post(
    session: Session, person_id: int, event: Event, *, key: str, title: str, body: str, path: str
) -> None:
    """Tell a person, at most once for each `key`, if they want to hear of such events."""
