"""The administrator's record of who did what."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from app.accounts import audit, people
from app.accounts.access import Admin
from app.accounts.models import Act
from app.web.forms import LARGEST_ID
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
    before: Annotated[int | None, Query(ge=1, le=LARGEST_ID)] = None,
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
