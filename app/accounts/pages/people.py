"""The administrator's pages for people, groups and invitations."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response
from sqlmodel import Session

from app.accounts import audit, invitations, joining, people
from app.accounts.access import Admin
from app.accounts.models import Act, Person, Role
from app.clusters.links import MemberLinks
from app.db import Database
from app.errors import BatchdeckError, Conflict, Invalid
from app.operating import resets
from app.settings import Settings
from app.usage.rosters import tell_of
from app.web.changes import Updates
from app.web.forms import Id, Typed
from app.web.rendering import redirect, render
from app.web.services import Config, Db

router = APIRouter(prefix="/people")


async def _page(request: Request, db: Database, template: str, **context: Any) -> Response:
    return render(
        request,
        f"accounts/{template}.html",
        roles=list(reversed(Role)),
        groups=await db.read(people.all_groups),
        groups_of=await db.read(people.groups_by_person),
        **context,
    )


async def _everyone(request: Request, db: Database, **context: Any) -> Response:
    everyone, invited = await db.read(people.all_people), await db.read(invitations.pending)
    return await _page(request, db, "people", people=everyone, invitations=invited, **context)


@router.get("")
async def show_all(request: Request, _: Admin, db: Db) -> Response:
    return await _everyone(request, db)


@router.post("/invitations")
async def invite(
    request: Request,
    admin: Admin,
    db: Db,
    settings: Config,
    role: Annotated[Role, Form()] = Role.MEMBER,
    group: Typed = "",
    note: Typed = "",
) -> Response:
    try:
        path = await db.write(invitations.invite, admin, role, group, note)
    except BatchdeckError as error:
        return await _everyone(request, db, error=error)
    return await _everyone(request, db, new_link=_whole(path, request, settings))


def _whole(path: str, request: Request, settings: Settings) -> str:
    base = settings.url or request.headers.get("origin") or str(request.base_url)
    return base.rstrip("/") + path


@router.post("/invitations/{invitation_id}/withdraw")
async def withdraw(admin: Admin, db: Db, invitation_id: Id) -> Response:
    await db.write(invitations.withdraw, invitation_id)
    await db.write(audit.record, admin.id, Act.ADMINISTRATION, "Withdrew an invitation.")
    return redirect("/people")


async def _person(request: Request, db: Database, name: str, **context: Any) -> Response:
    person = await db.read(people.person_named, name)
    places = await db.read(joining.places_of, person)
    return await _page(request, db, "person", person=person, places=places, **context)


@router.get("/{name}")
async def show(request: Request, _: Admin, db: Db, name: str) -> Response:
    return await _person(request, db, name)


@router.post("/{name}")
async def change(
    request: Request,
    admin: Admin,
    db: Db,
    changes: Updates,
    links: MemberLinks,
    name: str,
    role: Annotated[Role, Form()],
    group_ids: Annotated[list[int], Form(alias="group", default_factory=list)],
    led_ids: Annotated[list[int], Form(alias="leads", default_factory=list)],
    active: Annotated[bool, Form()] = False,
    new_group: Typed = "",
) -> Response:
    def save(session: Session) -> Person:
        person = people.change_person(session, name, role=role, active=active)
        wanted = {group_id: group_id in led_ids for group_id in group_ids}
        if new_group.strip():
            wanted[people.ensure_group(session, new_group).id] = role is Role.SUPERVISOR
        for offer in joining.place(session, person, wanted, by=admin):
            tell_of(session, offer, admin)
        standing = f"{'an active' if active else 'a deactivated'} {role.label.lower()}"
        audit.record(session, admin.id, Act.ADMINISTRATION, f"Saved {person.name} as {standing}.")
        return person

    try:
        person = await db.write(save)
    except (Conflict, Invalid) as error:
        return await _person(request, db, name, error=error)
    if not person.active:
        changes.end_streams(person.id)
        links.close(person_id=person.id)
    return redirect("/people")


@router.post("/{name}/reset")
async def reset(
    request: Request,
    admin: Admin,
    db: Db,
    settings: Config,
    changes: Updates,
    links: MemberLinks,
    name: str,
) -> Response:
    person = await db.read(people.person_named, name)
    if person.id == admin.id:
        raise Conflict("Change your own password on your account page.")
    path, connections = await db.write(resets.reset, name, admin.id)
    changes.end_streams(person.id)
    for connection in connections:
        links.drop(connection.id)
    return await _person(request, db, name, new_link=_whole(path, request, settings))
