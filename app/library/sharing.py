"""Who a template is for, whose it is, and whether it is still offered."""

from dataclasses import dataclass

from sqlmodel import Session, delete, select

from app.accounts import audit, people
from app.accounts.groups import groups_led_by, groups_of
from app.accounts.models import Act, Group, Person
from app.errors import Conflict, Forbidden, Invalid
from app.library import access, groups, versions
from app.library.models import Pin, Template, Visibility
from app.notifications import outbox


@dataclass(frozen=True)
class Audience:
    visibility: Visibility = Visibility.PRIVATE
    group: str | None = None

    @classmethod
    def parse(cls, choice: str) -> Audience:
        """From a form's `private`, `lab` or `group:NAME`."""
        kind, _, group = choice.partition(":")
        if kind not in list(Visibility):
            raise Invalid("Choose who may see it.", field="group")
        return cls(Visibility(kind), group or None)


def audiences(session: Session, person: Person) -> dict[str, str]:
    """What a form offers, each with its label."""
    return {"private": "Only me", **groups.as_audiences(session, person), "lab": "The whole lab"}


def show_to(session: Session, person: Person, template: Template, audience: Audience) -> None:
    before = template.visibility, template.group_id
    template.visibility, template.group_id = audience.visibility, None
    if audience.visibility is Visibility.GROUP:
        template.group_id = groups.choose(groups_of(session, person), audience.group, "group").id
    if audience.visibility is not Visibility.PRIVATE:
        versions.latest(session, template).shared = True
    if before != (template.visibility, template.group_id):
        text = f"Set who sees template {template.id}: {audience.visibility}."
        audit.record(session, person.id, Act.SHARING, text)
    for pin in session.exec(select(Pin).filter_by(template_id=template.id)).all():
        if not _reaches(template, pin.group_id):
            session.delete(pin)


def hand_on(session: Session, person: Person, template: Template, to: str) -> None:
    heir = people.find_person(session, to)
    if not heir or not heir.active or heir.id == person.id:
        raise Invalid("Name another member of the lab.", field="to")
    template.author_id = heir.id
    audit.record(session, person.id, Act.SHARING, f"Handed template {template.id} to {heir.name}.")
    versions.latest(session, template).shared = True
    outbox.post(
        session,
        heir.id,
        outbox.Event.NOTICE,
        key=f"template:{template.id}:{template.latest}:{person.id}",
        title=f"{person.name} has handed a template on to you",
        body=f"{template.name} is now yours to edit.",
        path=f"/templates/{template.id}",
    )


def can_take_over(session: Session, person: Person, template: Template) -> bool:
    """Once its author is deactivated, it falls to those who look after the people it is for."""
    author = session.get(Person, template.author_id) if template.author_id else None
    is_left_behind = author is not None and not author.active
    return is_left_behind and (person.is_admin or bool(pins(session, person, template)))


def take_over(session: Session, person: Person, template_id: int) -> None:
    template = access.template(session, person, template_id)
    if not can_take_over(session, person, template):
        raise Forbidden(
            "Only a supervisor or an administrator can take a template over, and only once its "
            "author is deactivated. Make your own copy."
        )
    template.author_id = person.id
    audit.record(session, person.id, Act.SHARING, f"Took over template {template.id}.")


def archive(session: Session, person: Person, template_id: int, archived: bool) -> None:
    """It leaves the lists, but whatever has pinned one of its versions goes on working."""
    access.own_template(session, person, template_id).archived = archived


def remove(session: Session, person: Person, template_id: int) -> None:
    session.delete(access.own_template(session, person, template_id))


def pins(session: Session, person: Person, template: Template) -> list[tuple[Group, bool]]:
    """The groups for which the person can pin it, and whether it is pinned for each."""
    pinned = set(session.exec(select(Pin.group_id).filter_by(template_id=template.id)))
    led = groups_led_by(session, person)
    return [(group, group.id in pinned) for group in led if _reaches(template, group.id)]


def pin(
    session: Session, person: Person, template_id: int, group_name: str | None, pinned: bool
) -> None:
    template = access.template(session, person, template_id)
    if not (led := groups_led_by(session, person)):
        raise Forbidden("Only a group's supervisor can pin a template.")
    group = groups.choose(led, group_name, "group")
    if not _reaches(template, group.id):
        raise Conflict(f"{template.name} is not shared with {group.name}.")
    session.exec(delete(Pin).filter_by(template_id=template.id, group_id=group.id))
    if pinned:
        session.add(Pin(template_id=template.id, group_id=group.id))


def _reaches(template: Template, group_id: int) -> bool:
    return template.visibility is Visibility.LAB or template.group_id == group_id
