"""Making and changing templates. Pages and the API both come here."""

from dataclasses import dataclass
from typing import Literal

from sqlmodel import Session, col, select

from app.accounts.models import Person
from app.clusters import connections
from app.clusters.profiles import Profiles
from app.library import access, leaks, portability, reviews, sharing, versions
from app.library.access import Opened
from app.library.content import Content
from app.library.documents import Document
from app.library.models import Template, Visibility
from app.library.sharing import Audience
from app.spec.findings import Blocked, Finding, errors_in
from app.spec.site import Target
from app.spec.values import Text, Value

Outcome = Literal["created", "updated", "unchanged"]


class SaveOptions(Value):
    """What a program sends beside a template or a pipeline to save."""

    note: Text = ""
    keep_paths: bool = False
    share_anyway: bool = False

    @property
    def wishes(self) -> dict[str, bool]:
        return {"keep_paths": self.keep_paths, "share_anyway": self.share_anyway}


@dataclass(frozen=True)
class Author:
    """A member, and how they want a template saved."""

    person: Person
    homes: list[Target]  # Their accounts on the clusters.
    keep_paths: bool = False
    share_anyway: bool = False

    @classmethod
    def of(cls, session: Session, /, profiles: Profiles, person: Person, **wishes: bool) -> Author:
        seats = connections.seats_of(session, person)
        homes = [profiles.target(seat.cluster, seat.connection) for seat in seats]
        return cls(person, homes, **wishes)

    def portable[D: Document](self, content: D) -> D:
        return content.with_jobs(self._portable_job)

    def _portable_job(self, content: Content) -> Content:
        content = portability.without_owner(content)
        return content if self.keep_paths else portability.with_general_paths(content, self.homes)

    def concerns(self, content: Document) -> list[Finding]:
        return leaks.in_document(content, self.homes)

    def check_for_sharing(self, content: Document) -> None:
        if not self.share_anyway and errors_in(findings := self.concerns(content)):
            raise Blocked(findings)


def create(
    session: Session, author: Author, content: Document, audience: Audience, note: str = ""
) -> Opened:
    template = Template(author_id=author.person.id)
    _write(session, author, template, content, 0, note)
    return share(session, author, template.id, audience)


def save(
    session: Session, author: Author, template_id: int, content: Document, based_on: int, note: str
) -> Opened:
    template = access.own_template(session, author.person, template_id)
    _write(session, author, template, content, based_on, note)
    return access.opened(session, author.person, template_id)


def restore(
    session: Session, author: Author, template_id: int, number: int, based_on: int
) -> Opened:
    """Save an earlier version again, as the latest."""
    template = access.own_template(session, author.person, template_id)
    content = Document.of(access.opened(session, author.person, template_id, number).version)
    _add(session, author, template, content, based_on, f"Restored version {number}")
    return access.opened(session, author.person, template_id)


def copy(session: Session, person: Person, template_id: int, number: int | None) -> Opened:
    original = access.opened(session, person, template_id, number)
    content = Document.of(original.version)
    by = original.author.name if original.author else "Batchdeck"
    note = f"Copied from version {original.version.number} of {content.name}, by {by}"
    renamed = content.model_copy(update={"name": f"{content.name[:93]} (copy)"})
    template = Template(author_id=person.id)
    versions.add(session, person, template, renamed, based_on=0, note=note)
    return access.opened(session, person, template.id)


def bring_in(
    session: Session, author: Author, content: Document, source: str
) -> tuple[Template, Outcome]:
    """A private template, or a new version of the member's own that has the same name."""
    namesakes = select(Template).filter_by(
        author_id=author.person.id, name=content.name, kind=content.kind, archived=False
    )
    template = session.exec(namesakes.order_by(col(Template.updated_at).desc())).first()
    template = template or Template(author_id=author.person.id)
    before = template.latest
    # The file of a template whose paths were kept must not have them rewritten now.
    if not before or versions.latest(session, template).content != content.stored():
        note = f"Imported from {source[-400:]}"
        _add(session, author, template, author.portable(content), before, note)
    if template.latest == before:
        return template, "unchanged"
    return template, "updated" if before else "created"


def share(session: Session, author: Author, template_id: int, audience: Audience) -> Opened:
    opened = access.own_opened(session, author.person, template_id)
    if audience.visibility is not Visibility.PRIVATE:
        author.check_for_sharing(Document.of(opened.version))
    before = opened.template.visibility, opened.template.group_id
    sharing.show_to(session, author.person, opened.template, audience)
    if before != (opened.template.visibility, opened.template.group_id):
        # A token that its earlier readers were trusted with is not for the new ones.
        for version, _ in versions.history(session, author.person, template_id)[1:]:
            if version.shared and errors_in(author.concerns(Document.of(version))):
                version.shared = False
    return access.opened(session, author.person, template_id)


def hand_on(session: Session, author: Author, template_id: int, to: str) -> None:
    opened = access.own_opened(session, author.person, template_id)
    if not opened.version.shared:
        author.check_for_sharing(Document.of(opened.version))
    sharing.hand_on(session, author.person, opened.template, to)


def _write(
    session: Session,
    author: Author,
    template: Template,
    content: Document,
    based_on: int,
    note: str,
) -> None:
    """Add a version that the author has written, and so need not be shown before running it."""
    content = author.portable(content)
    _add(session, author, template, content, based_on, note)
    reviews.record(session, author.person, content)


def _add(
    session: Session,
    author: Author,
    template: Template,
    content: Document,
    based_on: int,
    note: str,
) -> None:
    if template.visibility is not Visibility.PRIVATE:
        author.check_for_sharing(content)
    versions.add(session, author.person, template, content, based_on=based_on, note=note)
