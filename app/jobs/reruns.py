"""What was asked for in an earlier job, to ask for it again with changes."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlmodel import Session, col, select

from app.clusters.connections import Seat
from app.clusters.profiles import Profiles
from app.errors import Conflict
from app.jobs import drafts
from app.jobs.drafts import Draft
from app.jobs.models import Job, Run, Source
from app.schedulers.base import Scheduler
from app.schedulers.reports import FAILED_STATES, State
from app.spec.arrays import Array, format_tasks
from app.spec.findings import Blocked
from app.spec.job import JobSpec
from app.spec.resources import Resources
from app.spec.site import Target


@dataclass(frozen=True)
class Request:
    """A spec, or else a script with its overrides."""

    scheduler: Scheduler
    target: Target
    fields: Resources
    script: str = ""
    folder: str | None = None
    arguments: Sequence[str] = ()

    @classmethod
    def of(cls, profiles: Profiles, seat: Seat, source: Source) -> "Request":
        """For a test run, that is the job which it was cut down from."""
        scheduler = profiles.scheduler(seat.cluster)
        target = profiles.target(seat.cluster, seat.connection)
        asked = source.full_job or {"spec": source.spec, "overrides": source.overrides}
        if asked["spec"]:
            return cls(scheduler, target, JobSpec.model_validate(asked["spec"]))
        if not source.script:
            raise Conflict("This job's script could not be had, so it cannot be run again.")
        overrides = Resources.model_validate(asked["overrides"] or {})
        folder, arguments = source.handover.get("folder"), source.handover.get("arguments", ())
        return cls(scheduler, target, overrides, source.script, folder, arguments)

    @classmethod
    def drafted(cls, profiles: Profiles, draft: Draft) -> "Request":
        fields, batch = draft.spec or draft.overrides or Resources(), draft.batch
        scheduler = profiles.scheduler(draft.seat.cluster)
        return cls(scheduler, draft.target, fields, batch.script, batch.folder, batch.arguments)

    @property
    def spec(self) -> JobSpec | None:
        return self.fields if isinstance(self.fields, JobSpec) else None

    @property
    def resources(self) -> Resources:
        """All that it asks for, wherever that is written."""
        if self.spec:
            return self.spec
        written = self._read(self.script, self.fields.directives)
        return written.model_copy(update={name: value for name, value in self.fields if value})

    @property
    def shell(self) -> str:
        return self.spec.command if self.spec else self.script

    def with_shell(self, text: str) -> "Request":
        return self.changed(command=text) if self.spec else replace(self, script=text)

    def changed(self, **changes: Any) -> "Request":
        """Further directives win over fields, so those that speak of the same things go."""
        resources = changes.keys() & Resources.model_fields.keys()
        kept = [
            directive
            for directive in self.fields.directives
            if not resources & self._read(":", [directive]).model_fields_set
        ]
        return replace(self, fields=self.fields.model_copy(update={**changes, "directives": kept}))

    def for_tasks(self, tasks: Sequence[int]) -> "Request":
        earlier = self.resources
        throttle = earlier.throttle or (earlier.array and Array.parse(earlier.array).throttle)
        return self.changed(array=format_tasks(tasks), throttle=throttle or None)

    def draft(self, profiles: Profiles, seat: Seat) -> Draft:
        if self.spec:
            return drafts.from_spec(profiles, seat, self.spec)
        return drafts.from_script(
            profiles, seat, self.script, self.folder, self.arguments, self.fields
        )

    def _read(self, script: str, directives: Sequence[str]) -> Resources:
        with contextlib.suppress(Blocked):
            return self.scheduler.import_script(script, self.target, directives).spec
        return Resources()


def failed_tasks(session: Session, job: Job) -> list[int]:
    """With those that count as completed, but end in a traceback."""
    flagged = (col(Run.state) == State.COMPLETED) & col(Run.diagnosis).is_not(None)
    latest = select(Run.task).where(Run.job_id == job.id, ~col(Run.superseded))
    return sorted(session.exec(latest.where(col(Run.state).in_(FAILED_STATES) | flagged)))
