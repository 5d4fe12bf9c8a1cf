"""What was asked for in an earlier job, to ask for it again with changes."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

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
    def of(cls, profiles: Profiles, seat: Seat, source: Source) -> Request:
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
    def drafted(cls, profiles: Profiles, draft: Draft) -> Request:
        fields, batch = draft.spec or draft.overrides or Resources(), draft.batch
        scheduler = profiles.scheduler(draft.seat.cluster)
        return cls(scheduler, draft.target, fields, batch.script, batch.folder, batch.arguments)

    @property
    def spec(self) -> JobSpec | None:
        return self.fields if isinstance(self.fields, JobSpec) else None

    @property
    def resources(self) -> Resources:
        """All that it asks for, wherever that is written."""
        asked: Resources = self.fields
        if not self.spec:
            asked = self._read(self.script, asked.directives).overridden_by(asked)
        is_per_cpu = self.target.profile.memory_per == "cpu"
        return asked.model_copy(update={"memory_per": "cpu"}) if is_per_cpu else asked

    @property
    def shell(self) -> str:
        return self.spec.command if self.spec else self.script

    def with_shell(self, text: str) -> Request:
        return self.changed(command=text) if self.spec else replace(self, script=text)

    def changed(self, **changes: Any) -> Request:
        """Further directives win over fields, so those that speak of the same things go."""
        resources = changes.keys() & Resources.model_fields.keys()
        kept = [
            directive
            for directive in self.fields.directives
            if not resources & self._read(":", [directive]).model_fields_set
        ]
        return replace(self, fields=self.fields.model_copy(update={**changes, "directives": kept}))

    def for_tasks(self, tasks: Sequence[int]) -> Request:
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


class Cause(NamedTuple):
    name: str | None  # None where no signature fits.
    title: str | None
    tasks: list[int]


def causes(session: Session, job: Job) -> list[Cause]:
    """The tasks that failed or end in a traceback, by cause. The commonest comes first."""
    flagged = (col(Run.state) == State.COMPLETED) & col(Run.diagnosis).is_not(None)
    name, title = (col(Run.diagnosis)[key].as_string() for key in ("cause", "title"))
    query = select(Run.task, name, title).where(Run.job_id == job.id, ~col(Run.superseded))
    query = query.where(col(Run.state).in_(FAILED_STATES) | flagged).order_by(col(Run.task))
    found: dict[tuple[str, str], Cause] = {}
    for task, its_name, its_title in session.exec(query):
        found.setdefault((its_name, its_title), Cause(its_name, its_title, [])).tasks.append(task)
    return sorted(found.values(), key=lambda cause: -len(cause.tasks))
