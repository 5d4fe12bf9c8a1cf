"""The administrator's record of who did what."""

from typing import Literal

from fastapi import APIRouter, Request, Response

from app.accounts import audit, people
from app.accounts.access import Admin
from app.accounts.models import Act
from app.web.forms import AnyId
from app.web.rendering import render
from app.web.services import Db

router = APIRouter()


@router.get("/audit")
async def show(
    request: Request,
    _: Admin,
    db: Db,
    act: Act | Literal[""] = "",
    person: str = "",
    before: AnyId | None = None,
) -> Response:
    found = await db.read(audit.entries, act or None, person, before)
    return render(
        request,
        "accounts/audit.html",
        entries=found[: audit.PAGE],
        has_more=len(found) > audit.PAGE,
        acts=list(Act),
        people=await db.read(people.all_people),
    )
