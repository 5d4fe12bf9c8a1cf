"""What every page tells a member about clusters that are not working."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from fastapi import Depends, HTTPException, Request

from app.accounts.access import Viewer
from app.clusters.connections import Seat, seats_of
from app.clusters.models import Status
from app.web.services import Db


@dataclass(frozen=True)
class Alert:
    cluster: str
    message: str
    since: datetime | None = None
    is_of_login: bool = True  # The cluster's own page then explains it.


async def load_seats(request: Request, viewer: Viewer, db: Db) -> list[Seat]:
    seats = await db.read(seats_of, viewer)
    request.state.alerts = [alert for seat in seats if (alert := _alert(seat, viewer.is_admin))]
    return seats


def _alert(seat: Seat, for_admin: bool) -> Alert | None:
    name, connection = seat.cluster.name, seat.connection
    if seat.key_problem and for_admin and not seat.key_has_changed:
        return Alert(name, f"Confirm the host key of {name}, so that members can connect.")
    if seat.key_problem and (for_admin or seat.is_set_up):
        return Alert(name, seat.key_problem)
    if not connection or not seat.is_set_up:
        return None
    if obstacle := seat.obstacle():
        return Alert(name, obstacle)
    if connection.status is Status.UNREACHABLE:
        return Alert(name, f"{name} cannot be reached. Batchdeck keeps trying.", connection.since)
    if connection.scheduler_problem:
        message = f"The scheduler of {name} is not answering: {connection.scheduler_problem}"
        return Alert(name, message, connection.checked_at, is_of_login=False)
    if connection.excess:
        return Alert(name, f"Your account on {name} {connection.excess}", is_of_login=False)
    return None


Seats = Annotated[list[Seat], Depends(load_seats)]


async def _at_least_one(seats: Seats) -> list[Seat]:
    if not seats:
        # The home page then says how to get a cluster.
        raise HTTPException(303, headers={"Location": "/"})
    return seats


SomeSeats = Annotated[list[Seat], Depends(_at_least_one)]
