"""A person's groups and invitations, and a group's people and cluster accounts."""

from datetime import timedelta
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, Request, Response

from app.accounts import groups, joining, people
from app.accounts.access import Viewer
from app.clusters.alerts import Seats
from app.clusters.profiles import Sites
from app.errors import BatchdeckError, Conflict, Invalid
from app.usage import rosters, watches
from app.usage.watching import Watches
from app.web.forms import Id, Typed
from app.web.rendering import redirect, render
from app.web.services import Db

Ticked = Annotated[list[str], Form(default_factory=list, max_length=500)]

router = APIRouter(prefix="/groups")


class GroupPage:
    def __init__(
        self, request: Request, viewer: Viewer, db: Db, sites: Sites, seats: Seats, group_id: Id
    ) -> None:
        self._request, self._viewer, self._db = request, viewer, db
        self._sites, self._seats, self._group_id = sites, seats, group_id

    async def show(self, error: BatchdeckError | None = None, **typed: str) -> Response:
        db, viewer = self._db, self._viewer
        context: dict[str, Any] = {
            "roster": await db.read(rosters.roster, viewer, self._group_id),
            "accounts": await db.read(rosters.accounts_of, self._sites, viewer),
            "everyone": await db.read(people.all_people),
            "clusters": [seat.cluster.name for seat in self._seats if seat.is_set_up],
        }
        return render(self._request, "usage/group.html", error=error, typed=typed, **context)


Page = Annotated[GroupPage, Depends()]


@router.get("")
async def show_all(request: Request, viewer: Viewer, db: Db, sites: Sites) -> Response:
    offered = await db.read(joining.offers_to, viewer)
    return render(
        request,
        "usage/groups.html",
        own=await db.read(groups.groups_of, viewer),
        led=await db.read(groups.groups_led_by, viewer),
        offers=[
            (
                group,
                await db.read(groups.leaders_of, group.id),
                await db.read(rosters.left_out_by, viewer, group.id),
            )
            for group in offered
        ],
        accounts=await db.read(rosters.accounts_of, sites, viewer),
    )


@router.get("/{group_id}")
async def show(page: Page) -> Response:
    return await page.show()


@router.post("/{group_id}/accept")
async def accept(viewer: Viewer, db: Db, group_id: Id, left_out: Ticked) -> Response:
    await db.write(rosters.join, viewer, group_id, left_out)
    return redirect(f"/groups/{group_id}")


@router.post("/{group_id}/left-out")
async def leave_out(viewer: Viewer, db: Db, group_id: Id, left_out: Ticked) -> Response:
    await db.write(rosters.leave_out, viewer, group_id, left_out)
    return redirect(f"/groups/{group_id}")


@router.post("/{group_id}/members")
async def invite(page: Page, viewer: Viewer, db: Db, group_id: Id, name: Typed = "") -> Response:
    try:
        await db.write(rosters.invite, viewer, group_id, name)
    except (Invalid, Conflict) as error:
        return await page.show(error, name=name)
    return redirect(f"/groups/{group_id}")


@router.post("/{group_id}/members/{name}/remove")
async def remove(viewer: Viewer, db: Db, group_id: Id, name: str) -> Response:
    await db.write(joining.remove, viewer, group_id, name)
    return redirect("/groups" if name == viewer.name else f"/groups/{group_id}")


@router.post("/{group_id}/accounts")
async def watch(
    page: Page,
    viewer: Viewer,
    db: Db,
    watching: Watches,
    group_id: Id,
    cluster: Typed = "",
    account: Typed = "",
) -> Response:
    try:
        added = await db.write(watches.add, viewer, group_id, cluster, account)
    except (Invalid, Conflict) as error:
        return await page.show(error, cluster=cluster, account=account)
    await watching.read_due(timedelta(0), id=added.id)
    return redirect(f"/groups/{group_id}")


@router.post("/{group_id}/accounts/{watch_id}/remove")
async def unwatch(viewer: Viewer, db: Db, group_id: Id, watch_id: Id) -> Response:
    await db.write(watches.remove, viewer, group_id, watch_id)
    return redirect(f"/groups/{group_id}")
