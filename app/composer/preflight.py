"""The checks that take time: ShellCheck, paths and quotas, and the scheduler's own trial.

They run apart from previews, which show what was last found for as long as it still applies.
"""

import asyncio
import json
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated

from app.clusters.links import Links
from app.clusters.profiles import Profiles
from app.composer import shellcheck
from app.errors import BatchdeckError
from app.files import crowding
from app.files.quotas import Quotas
from app.jobs.drafts import Draft, Need
from app.remote.client import Worker
from app.remote.commands import tool
from app.schedulers.reports import Estimate, Refused
from app.spec.findings import Finding, error, errors_in, use, warning
from app.spec.quantities import size_in_words
from app.web.services import service

# A trial uses up a job id and the controller's time, and measuring walks a file system.
ANSWERS_LAST = 120.0


@dataclass(frozen=True)
class Measured:
    size: int = 0
    problem: str | None = None


@dataclass
class _Memory:
    """One member's latest answers, each with the question that it answers."""

    shell: tuple[str, list[Finding]] = ("", [])
    paths: dict[tuple[int, Need], tuple[float, Measured]] = field(default_factory=dict)
    trial: tuple[object, float, Estimate | Refused | None] = (None, 0, None)
    crowded: tuple[object, list[Finding]] = (None, [])
    asking: asyncio.Lock = field(default_factory=asyncio.Lock)


@dataclass(frozen=True)
class Verdict:
    findings: list[Finding]
    estimate: Estimate | None


class Preflight:
    def __init__(self, links: Links, profiles: Profiles, quotas: Quotas) -> None:
        self._links = links
        self._profiles = profiles
        self._quotas = quotas
        self._memories: defaultdict[int, _Memory] = defaultdict(_Memory)

    def known(self, person_id: int, draft: Draft) -> Verdict:
        memory = self._memories[person_id]
        findings = list(memory.shell[1]) if memory.shell[0] == _shell_text(draft) else []
        keys = [(draft.seat.cluster.id, need) for need in draft.needs]
        findings += _path_findings(
            draft, {key[1]: memory.paths[key][1] for key in keys if key in memory.paths}
        )
        findings += memory.crowded[1] if memory.crowded[0] == _writes(draft) else []
        outcome = memory.trial[2] if memory.trial[0] == _request(draft) else None
        if isinstance(outcome, Refused):
            findings.append(error(outcome.message, outcome.field if draft.spec else None))
        return Verdict(findings, outcome if isinstance(outcome, Estimate) else None)

    async def run(self, person_id: int, draft: Draft) -> Verdict:
        memory = self._memories[person_id]
        async with memory.asking:
            if memory.shell[0] != (text := _shell_text(draft)):
                shown_in = "command" if draft.spec else "script"
                memory.shell = text, await shellcheck.check(text, shown_in)
            try:
                worker = await self._links.of(draft.seat.usable()).worker()
                await _measure(worker, draft, memory)
                if not errors_in([*draft.findings, *self.known(person_id, draft).findings]):
                    await self._try(worker, draft, memory)
                memory.crowded = _writes(draft), await crowding.check(self._quotas, worker, draft)
            except BatchdeckError as failure:
                unasked = warning(f"Nothing was checked on the cluster. {failure.message}", None)
                return Verdict([*self.known(person_id, draft).findings, unasked], None)
            return self.known(person_id, draft)

    async def _try(self, worker: Worker, draft: Draft, memory: _Memory) -> None:
        scheduler = self._profiles.scheduler(draft.seat.cluster)
        asked, at, _ = memory.trial
        if asked == _request(draft) and time.monotonic() - at < ANSWERS_LAST:
            return
        if command := scheduler.trial(draft.batch, draft.target):
            outcome = scheduler.read_trial(await worker.run(command, stdin=draft.script))
            memory.trial = _request(draft), time.monotonic(), outcome


def _shell_text(draft: Draft) -> str:
    if not draft.spec:
        return draft.script
    return "" if draft.spec.launcher == "matlab" else draft.spec.command


def _request(draft: Draft) -> object:
    """What the scheduler's verdict depends on. The name, and so the command, is no part of it."""
    return draft.seat.cluster.id, draft.plan.demands


def _writes(draft: Draft) -> object:
    return draft.seat.cluster.id, crowding.written_by(draft)


async def _measure(worker: Worker, draft: Draft, memory: _Memory) -> None:
    moment, cluster = time.monotonic(), draft.seat.cluster.id
    memory.paths = {
        key: (at, measured)
        for key, (at, measured) in memory.paths.items()
        if moment - at < ANSWERS_LAST and not measured.problem
    }
    if needs := [need for need in draft.needs if (cluster, need) not in memory.paths]:
        request = json.dumps([(need.path, need.use) for need in needs])
        answers = json.loads(await worker.output_of(tool("measure", request, timeout=20)))
        for need, answer in zip(needs, answers, strict=True):
            memory.paths[cluster, need] = moment, Measured(**answer)


def _path_findings(draft: Draft, found: dict[Need, Measured]) -> Sequence[Finding]:
    findings = [error(f"{n.path}: {m.problem}.", n.field) for n, m in found.items() if m.problem]
    staged = sum(measured.size for measured in found.values()) / 2**20
    asked = draft.spec.scratch if draft.spec else None
    if staged > (asked or 1024):
        have = f"only {size_in_words(asked)}" if asked else "none"
        needed = f"What goes to scratch takes at least {size_in_words(staged)}"
        fix = use("scratch", f"{math.ceil(staged * 1.2 / 1024)}G")
        findings.append(warning(f"{needed}, and {have} is asked for.", "scratch", fix))
    return findings


Checking = Annotated[Preflight, service(Preflight)]
