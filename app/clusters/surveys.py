"""Discovering what a cluster has. It is asked only when a member looks, and answers are kept."""

import asyncio
import posixpath
import re
from datetime import datetime, timedelta
from typing import Annotated, Any

from sqlmodel import Session, select

from app.clusters.connections import Seat
from app.clusters.links import Links
from app.clusters.models import Connection, Survey
from app.clusters.profiles import Profiles
from app.db import Database, now
from app.errors import BatchdeckError
from app.remote.client import Worker
from app.remote.commands import LONGEST_REPORT, Command
from app.remote.errors import RemoteError
from app.schedulers.base import Query
from app.spec.inventory import Inventory
from app.web.changes import Changes
from app.web.services import service

LOAD_LASTS = timedelta(minutes=2)
SETTINGS_LAST = timedelta(hours=6)
PATIENCE = 10.0


def _read_modules(text: str) -> dict[str, Any]:
    names = re.findall(r"(?m)^(\w[\w.+/@-]*[\w+])(?:\(default\))?(?: .*)?$", text)
    return {"modules": sorted(set(names))[:50_000]}


def _read_software(text: str) -> dict[str, Any]:
    found = re.findall(r"(?m)^(program|conda) (/.+)$", text)
    return {
        "programs": [posixpath.basename(path) for kind, path in found if kind == "program"],
        "conda_envs": list(dict.fromkeys(path for kind, path in found if kind == "conda"))[:500],
    }


# Conda's own set-up in ~/.bashrc runs only in interactive shells, but it keeps a list of itself.
_FIND_SOFTWARE = """
for name in apptainer singularity conda; do echo "program $(type -P "$name")"; done
{ cat ~/.conda/environments.txt; ls -d ~/{miniconda3,anaconda3,miniforge3,mambaforge}; } |
    while read -r path; do [ ! -d "$path/conda-meta" ] || echo "conda $path"; done
"""
# Lmod's spider also finds modules that show only once a compiler or stack is loaded.
_LIST_MODULES = "command -v module >/dev/null && { module -t spider || module -t avail; } 2>&1"

_SOFTWARE = [
    Query(Command(["bash", "-c", _FIND_SOFTWARE]), _read_software),
    Query(Command(["bash", "-c", _LIST_MODULES], limit=LONGEST_REPORT), _read_modules),
]


class Surveys:
    def __init__(self, db: Database, links: Links, profiles: Profiles, changes: Changes) -> None:
        self._db = db
        self._links = links
        self._profiles = profiles
        self._changes = changes
        self._under_way: dict[int, asyncio.Task[None]] = {}
        with db.reading() as session:
            for survey in session.exec(select(Survey)):
                inventory = Inventory.model_validate_json(survey.inventory)
                profiles.inventories[survey.connection_id] = inventory
        links.on_login.append(lambda seat: self.refresh(seat, everything=True))
        links.on_disconnect.append(lambda gone: profiles.inventories.pop(gone, None))

    def refresh(self, seat: Seat, *, everything: bool = False) -> None:
        """Ask in the background for whatever has gone stale."""
        if seat.obstacle() or seat.switched_off:
            return
        if (connection := seat.usable()).id in self._under_way:
            return
        known = self._profiles.target(seat.cluster, connection).inventory
        if everything or _is_stale(known.surveyed_at, LOAD_LASTS):
            thorough = everything or _is_stale(known.thoroughly_at, SETTINGS_LAST)
            task = asyncio.create_task(self._survey(seat, thorough))
            self._under_way[connection.id] = task
            task.add_done_callback(lambda _: self._under_way.pop(connection.id))

    async def settled(self, seat: Seat) -> None:
        if seat.connection and (task := self._under_way.get(seat.connection.id)):
            await asyncio.wait([task], timeout=PATIENCE)

    async def _survey(self, seat: Seat, thorough: bool) -> None:
        connection = seat.usable()
        target = self._profiles.target(seat.cluster, connection)
        queries = self._profiles.scheduler(seat.cluster).survey(target, thorough=thorough)
        if thorough:
            queries = [*queries, *_SOFTWARE]
        try:
            worker = await self._links.of(connection).worker()
            parts = await asyncio.gather(*(_ask(worker, query) for query in queries))
        except BatchdeckError:
            return  # The link tells the member, and the last answers stay.
        found = {name: value for part in parts for name, value in part.items()}
        found |= {"surveyed_at": now(), **({"thoroughly_at": now()} if thorough else {})}
        inventory = target.inventory.model_copy(update=found)
        if await self._db.write(_store, connection.id, inventory):
            self._profiles.inventories[connection.id] = inventory
            self._changes.announce(connection.person_id)


async def _ask(worker: Worker, query: Query[dict[str, Any]]) -> dict[str, Any]:
    try:
        return await asyncio.to_thread(query.read, await worker.output_of(query.command))
    except RemoteError:
        return {}  # Such as sshare on a cluster without accounting.


def _is_stale(moment: datetime | None, lifetime: timedelta) -> bool:
    return not moment or now() - moment > lifetime


def _store(session: Session, connection_id: int, inventory: Inventory) -> bool:
    if not session.get(Connection, connection_id):
        return False
    survey = session.exec(select(Survey).filter_by(connection_id=connection_id)).first()
    survey = survey or Survey(connection_id=connection_id, inventory="")
    survey.inventory = inventory.model_dump_json()
    session.add(survey)
    return True


Surveying = Annotated[Surveys, service(Surveys)]
