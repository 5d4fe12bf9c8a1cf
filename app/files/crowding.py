"""Warning before a job is submitted that a place where it writes is nearly full."""

import asyncio
import posixpath
from collections.abc import Iterator
from contextlib import suppress

from app.files import names
from app.files.quotas import Quotas, governing, of_disk
from app.files.reports import Bar, Quota, in_bytes
from app.jobs.drafts import Draft
from app.remote.client import Worker
from app.spec.findings import Finding, warning

PATIENCE = 8.0
# A tenth of a disk that a whole cluster shares is still plenty.
AMPLE_SPACE = 10**10
AMPLE_FILES = 100_000


def written_by(draft: Draft) -> dict[str, str | None]:
    """The folders that the job writes to, each with the field that chose it."""
    places: dict[str, str | None] = {}
    for need in draft.needs:
        if need.use in ("create", "enter"):
            places.setdefault(need.path, need.field)
    for path in (draft.results, draft.target.expand(draft.batch.folder)):
        if path:
            places.setdefault(path, None)
    for log in (draft.plan.stdout, draft.plan.stderr):
        if log != "/dev/null":
            places.setdefault(posixpath.dirname(log), None)
    return places


async def check(quotas: Quotas, worker: Worker, draft: Draft) -> list[Finding]:
    places = written_by(draft)
    with suppress(TimeoutError):  # An older report will do, or else the disks' own figures.
        async with asyncio.timeout(PATIENCE):
            await quotas.of(draft.seat, draft.target)
    report = quotas.known(draft.seat)
    found = await governing(worker, report.items if report else [], list(places))
    findings: dict[object, Finding] = {}  # One for each quota or disk.
    for (path, field), (quota, disk) in zip(places.items(), found, strict=True):
        quota = quota or of_disk("Its disk", path, disk)
        if shortage := " and ".join(_shortages(quota)):
            message = (
                f"The job writes to {names.visible(path)}. {quota.name} is nearly full, with "
                f"{shortage} used. Free some room, or write elsewhere."
            )
            findings.setdefault(
                (quota.name, quota.space and quota.space.limit), warning(message, field)
            )
    return list(findings.values())


def _shortages(quota: Quota) -> Iterator[str]:
    def is_short(bar: Bar, ample: int) -> bool:
        return bar.is_nearly_full and not (quota.whole_disk and (bar.limit or 0) - bar.used > ample)

    if (space := quota.space) and space.limit and is_short(space, AMPLE_SPACE):
        yield f"{in_bytes(space.used)} of {in_bytes(space.limit)}"
    if (count := quota.files) and is_short(count, AMPLE_FILES):
        yield f"{count.used:,} of {count.limit:,} files"
