from datetime import datetime, timedelta

from fastapi import APIRouter
from pydantic import BaseModel
from sqlmodel import Session

from app.accounts import groups, joining
from app.accounts.access import Caller
from app.accounts.models import Person
from app.spec.values import Line, Value
from app.usage import rosters, watches
from app.usage.watching import Watches
from app.web.forms import Id
from app.web.listing import Listing
from app.web.services import Db

router = APIRouter(prefix="/groups", tags=["groups"])


class GroupOut(BaseModel):
    id: int
    name: str
    accepted: bool


class WatchOut(BaseModel):
    id: int
    cluster: str
    account: str
    reader: str
    history_until: datetime | None
    problem: str | None


class GroupDetail(BaseModel):
    id: int
    name: str
    members: list[str]
    leaders: list[str]
    left_out: list[str]
    # These two are only for its leaders.
    invited: list[str]
    accounts: list[WatchOut]


class Sharing(Value):
    left_out: list[Line] = []  # Each as CLUSTER/ACCOUNT.


class Invitee(Value):
    name: Line


class WatchIn(Value):
    cluster: Line
    account: Line


@router.get("")
async def list_groups(caller: Caller, db: Db) -> Listing[GroupOut]:
    """The groups that you are in, and those that have invited you."""
    own, offered = await db.read(groups.groups_of, caller), await db.read(joining.offers_to, caller)
    items = [GroupOut(id=one.id, name=one.name, accepted=one in own) for one in (*own, *offered)]
    return Listing(items=items)


@router.get("/{group_id}")
async def get_group(caller: Caller, db: Db, group_id: Id) -> GroupDetail:
    """Its people, and the accounts that you leave out."""
    return await db.read(_detail, caller, group_id)


@router.post("/{group_id}/accept", status_code=204)
async def accept_invitation(
    caller: Caller, db: Db, group_id: Id, body: Sharing | None = None
) -> None:
    """Join, and so let its supervisors see the records of your jobs."""
    await db.write(rosters.join, caller, group_id, body.left_out if body else None)


@router.patch("/{group_id}", status_code=204)
async def change_sharing(caller: Caller, db: Db, group_id: Id, body: Sharing) -> None:
    """Replace the list of your cluster accounts that its reports leave out."""
    await db.write(rosters.leave_out, caller, group_id, body.left_out)


@router.post("/{group_id}/members", status_code=204)
async def invite_member(caller: Caller, db: Db, group_id: Id, body: Invitee) -> None:
    """Invite someone to a group that you lead."""
    await db.write(rosters.invite, caller, group_id, body.name)


@router.delete("/{group_id}/members/{name}", status_code=204)
async def remove_member(caller: Caller, db: Db, group_id: Id, name: str) -> None:
    """Leave or decline. A leader can also remove a member, or withdraw an invitation."""
    await db.write(joining.remove, caller, group_id, name)


@router.post("/{group_id}/accounts", status_code=204)
async def watch_account(
    caller: Caller, db: Db, watching: Watches, group_id: Id, body: WatchIn
) -> None:
    """Read the group's cluster account with your own login, to fill in unconnected colleagues."""
    watch = await db.write(watches.add, caller, group_id, body.cluster, body.account)
    await watching.read_due(timedelta(0), id=watch.id)


@router.delete("/{group_id}/accounts/{watch_id}", status_code=204)
async def unwatch_account(caller: Caller, db: Db, group_id: Id, watch_id: Id) -> None:
    """Stop reading it, and forget what was read."""
    await db.write(watches.remove, caller, group_id, watch_id)


def _detail(session: Session, caller: Person, group_id: int) -> GroupDetail:
    roster = rosters.roster(session, caller, group_id)
    return GroupDetail(
        id=group_id,
        name=roster.group.name,
        members=[person.name for person in roster.members],
        leaders=[person.name for person in roster.leaders],
        left_out=list(map(str, roster.left_out)),
        invited=[person.name for person in roster.invited],
        accounts=[
            WatchOut(**one.watch.model_dump(), cluster=one.cluster, reader=one.reader)
            for one in roster.watched
        ],
    )
