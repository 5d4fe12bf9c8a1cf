"""Telling a member of a pipeline once for each attempt: at its first failure, or else its end."""

from sqlmodel import Session

from app.notifications import outbox
from app.notifications.outbox import Event
from app.pipelines.progress import Progress
from app.schedulers.reports import State
from app.web.rendering import span


def announce(session: Session, current: Progress) -> None:
    pipeline = current.pipeline
    if pipeline.cancel_requested:
        return  # The member was there.
    counts = ", ".join(f"{n} {word.replace('_', ' ')}" for word, n in current.counts.items())
    body = f"Of its steps on {current.cluster}: {counts}."
    if pipeline.problem:
        event, what, body = Event.FAILURE, "was not submitted", f"{pipeline.problem} Resume it."
    elif current.failed:
        event, what = Event.FAILURE, f"failed at {current.failed[0].node.label}"
    elif current.is_active:
        return
    else:
        event = Event.END
        what = "completed" if current.state is State.COMPLETED else "was cancelled"
        if current.started_at and current.ended_at:
            body += f" It took {span((current.ended_at - current.started_at).total_seconds())}."
    path = f"/pipelines/{pipeline.id}"
    key, title = f"{path}/{pipeline.attempts}", f"{pipeline.name} {what}"
    outbox.post(session, pipeline.owner_id, event, key=key, title=title, body=body, path=path)
