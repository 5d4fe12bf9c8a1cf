"""How full a member's storage is. The cluster is asked only when they look, and seldom."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Annotated

from app.clusters.connections import Seat
from app.clusters.links import Links
from app.db import now
from app.files import names, reports
from app.files.reports import Bar, Quota
from app.files.storage import areas_of
from app.remote import files
from app.remote.client import Worker
from app.remote.commands import Command, Result
from app.spec.site import StorageArea, Target
from app.web.services import service

LASTS = timedelta(minutes=5)
SOONEST_AGAIN = timedelta(seconds=5)
_NOT_INSTALLED = 127


@dataclass(frozen=True)
class Report:
    items: list[Quota]  # The profile's areas, then whatever else the site's tool names.
    checked_at: datetime
    problem: str | None = None


class Quotas:
    def __init__(self, links: Links) -> None:
        self._links = links
        self._reports: dict[int, Report] = {}
        self._under_way: dict[int, asyncio.Task[Report]] = {}
        links.on_disconnect.append(lambda gone: self._reports.pop(gone, None))

    def known(self, seat: Seat) -> Report | None:
        return self._reports.get(seat.connection.id) if seat.connection else None

    async def of(self, seat: Seat, target: Target, *, fresh: bool = False) -> Report:
        connection, known = seat.usable(), self.known(seat)
        if known and now() - known.checked_at < (SOONEST_AGAIN if fresh else LASTS):
            return known
        worker = await self._links.of(connection).worker()
        if connection.id not in self._under_way:
            self._under_way[connection.id] = asyncio.create_task(
                self._renew(connection.id, worker, areas_of(target))
            )
        # Whoever tires of waiting leaves the question open for the next.
        return await asyncio.shield(self._under_way[connection.id])

    async def _renew(self, key: int, worker: Worker, areas: Sequence[StorageArea]) -> Report:
        try:
            self._reports[key] = await _survey(worker, areas)
            return self._reports[key]
        finally:
            del self._under_way[key]


def of_disk(name: str, path: str, disk: files.Disk) -> Quota:
    space = Bar(disk.used, disk.used + disk.free or None)
    count = Bar(disk.files, disk.files + disk.free_files) if disk.files else None
    return Quota(name, path, space, count, whole_disk=True)


async def governing(
    worker: Worker, quotas: Sequence[Quota], paths: Sequence[str]
) -> list[tuple[Quota | None, files.Disk]]:
    """For each path, the innermost quota over it once links are resolved, and its disk."""
    placed = {quota.path: quota for quota in quotas if quota.path and not quota.whole_disk}
    disks = await files.disks(worker, [*placed, *paths])
    roots = {disk.path: quota for disk, quota in zip(disks, placed.values(), strict=False)}

    def over(path: str) -> Quota | None:
        holders = [root for root in roots if names.is_within(path, root)]
        return roots[max(holders, key=len)] if holders else None

    return [(over(disk.path), disk) for disk in disks[len(placed) :]]


async def _survey(worker: Worker, areas: Sequence[StorageArea]) -> Report:
    quotas, problem = await _ask_site(worker, areas)
    items, unnamed = [], list(quotas)
    found = await governing(worker, quotas, [area.path for area in areas])
    for area, (quota, disk) in zip(areas, found, strict=True):
        if quota:
            items.append(replace(quota, name=area.name, path=area.path))
            unnamed = [other for other in unnamed if other.path != quota.path]
        elif disk.exists:
            items.append(of_disk(area.name, area.path, disk))
    return Report(items + unnamed, now(), problem)


async def _ask_site(worker: Worker, areas: Sequence[StorageArea]) -> tuple[list[Quota], str | None]:
    result = await _run(worker, tool := "lquota")
    quotas = reports.read_lquota(result.stdout)
    if quotas:
        # Unasked, it covers only home and scratch.
        for quota, disk in await governing(worker, quotas, [area.path for area in areas]):
            if disk.exists and not quota:
                quotas += reports.read_lquota((await _run(worker, tool, disk.path)).stdout)
    elif result.status == _NOT_INSTALLED:
        result = await _run(worker, tool := "diskusage_report")
        paths = {area.name.lower(): area.path for area in areas}
        quotas = reports.read_diskusage_report(result.stdout, paths)
    if quotas or result.status == _NOT_INSTALLED:
        return list(dict.fromkeys(quotas)), None
    return [], f"The answer of {tool} could not be read: {result.complaint[:300]}"


async def _run(worker: Worker, *words: str) -> Result:
    # Through bash, since a site may define its tool as a function.
    return await worker.run(
        Command(["bash", "-c", '"$@"', "bash", *words], timeout=30, limit=2**18)
    )


Metering = Annotated[Quotas, service(Quotas)]
