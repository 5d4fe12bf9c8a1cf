"""From one version of a template to a job that is ready to submit."""

from dataclasses import dataclass, replace

from sqlmodel import Session

from app.accounts.models import Person
from app.clusters import connections
from app.clusters.connections import Seat
from app.clusters.profiles import Profiles
from app.errors import Conflict
from app.jobs import converting
from app.jobs.drafts import Draft, Origin
from app.library import access, files, filling, parameters, portability, reviews
from app.library.access import Opened
from app.library.content import Content
from app.library.parameters import Answers
from app.schedulers import translating
from app.spec.findings import Finding, warning
from app.spec.resources import Resources
from app.web import diffs


@dataclass(frozen=True)
class Unread:
    """What a person has yet to see of a version."""

    fingerprint: str
    last_run: int | None  # The version that `changes` are from.
    changes: list[diffs.Line]


class NotSeen(Conflict):
    def __init__(self, unread: Unread, shown: Draft) -> None:
        message = "This runs under your account. Read it first, and confirm that you have."
        super().__init__(message, field="seen")
        self.unread, self.shown = unread, shown

    def details(self) -> dict[str, object]:
        signs = {"same": " ", "removed": "-", "added": "+", "gap": "@@"}
        diff = "".join(f"{signs[line.kind]}{line.text}\n" for line in self.unread.changes)
        return super().details() | {
            **self.shown.batch.model_dump(exclude={"env"}),
            "last_run": self.unread.last_run,
            "diff": diff or None,
            "fingerprint": self.unread.fingerprint,
        }


def draft(
    session: Session,
    profiles: Profiles,
    person: Person,
    template_id: int,
    version: int,
    answers: Answers,
    cluster: str,
    changes: Resources | None = None,
) -> Draft:
    """The job, or `NotSeen` until the person has been shown that version: see `confirm`."""
    opened = access.opened(session, person, template_id, version)
    seat = connections.working_seat(session, person, cluster)
    values = parameters.settle(Content.of(opened.version).parameters, answers)
    ready = preview(profiles, seat, opened, values, changes)
    if left := unread(session, person, opened):
        raise NotSeen(left, ready)
    return ready


def confirm(
    session: Session, person: Person, template_id: int, version: int, fingerprint: str
) -> None:
    """The fingerprint comes only with the script, so it shows that this version's was sent."""
    content = Content.of(access.opened(session, person, template_id, version).version)
    if fingerprint == content.fingerprint:
        reviews.record(session, person, content)


def unread(session: Session, person: Person, opened: Opened) -> Unread | None:
    content = Content.of(opened.version)
    if opened.template.recipe or reviews.has_seen(session, person, content):
        return None
    last = reviews.last_run(session, person, opened.template)
    # A diff says enough only if they know the other side of it.
    if last and reviews.has_seen(session, person, before := Content.of(last)):
        return Unread(content.fingerprint, last.number, files.difference(before, content))
    return Unread(content.fingerprint, None, [])


def preview(
    profiles: Profiles,
    seat: Seat,
    opened: Opened,
    values: filling.Settled,
    changes: Resources | None = None,
) -> Draft:
    """For showing. Whatever is to be submitted comes from `draft`."""
    content, findings = _for_its_scheduler(profiles, seat, Content.of(opened.version))
    target = profiles.target(seat.cluster, seat.connection)
    scheduler = profiles.scheduler(seat.cluster)
    request = filling.request_for(content, values, scheduler, target, changes or Resources())
    made = request.draft(profiles, seat)

    findings += made.findings
    stand_in = portability.SCRATCH_STAND_IN
    lacks_scratch = portability.places_at(target, content).get("SCRATCH") == stand_in
    if lacks_scratch and any(filling.mentions(text, "SCRATCH") for _, text in content.texts()):
        message = f"{seat.cluster.name} names no scratch area, so $SCRATCH stands for {stand_in}."
        findings.append(warning(message, None))
    return replace(made, findings=findings, origin=origin_of(opened))


def origin_of(opened: Opened) -> Origin:
    return Origin(opened.template.id, opened.version.number, opened.template.name)


def _for_its_scheduler(
    profiles: Profiles, seat: Seat, content: Content
) -> tuple[Content, list[Finding]]:
    """A script for another scheduler cannot run verbatim, so it travels as a spec."""
    foreign = translating.foreign_to(profiles.scheduler(seat.cluster), content.script or "")
    if not foreign:
        return content, []
    content, asked = filling.with_arguments_inside(content), content.overrides or Resources()
    brought = converting.Brought(
        content.shell, (), content.folder, content.arguments, asked.directives, foreign
    )
    spec, findings = converting.as_spec(profiles, seat, brought)
    # Its further directives are in the spec already, translated.
    spec = spec.overridden_by(asked.model_copy(update={"directives": []}))
    note = warning(f"The template's script is for {foreign.title}, so it was translated.", None)
    return Content(name=content.name, spec=spec, parameters=content.parameters), [note, *findings]
