"""One round of questions to a member's scheduler."""

import asyncio
from dataclasses import dataclass

from app.clusters.models import Connection
from app.remote.client import Worker
from app.remote.errors import RemoteError, RemoteFileMissing
from app.schedulers.base import Query, Scheduler
from app.spec.site import Target


@dataclass
class Round:
    worker: Worker
    connection: Connection
    scheduler: Scheduler
    target: Target
    commands: int = 0

    async def ask[T](self, query: Query[T]) -> T:
        self.commands += 1
        return await asyncio.to_thread(query.read, await self.worker.output_of(query.command))

    def means_no_accounting(self, error: RemoteError) -> bool:
        is_missing = isinstance(error, RemoteFileMissing)
        return is_missing or self.scheduler.keeps_no_history(error.message)
