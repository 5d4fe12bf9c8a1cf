"""From a script, which may be for another scheduler, to the spec that does the same."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, field

from app.clusters.connections import Seat
from app.clusters.profiles import Profiles
from app.schedulers import translating
from app.schedulers.base import Scheduler
from app.spec import shell
from app.spec.findings import Finding, info
from app.spec.job import JobSpec
from app.spec.lifting import TAKES_ARGUMENTS


@dataclass(frozen=True)
class Brought:
    """A script, with whatever its submit command added."""

    script: str
    findings: Sequence[Finding] = ()
    folder: str | None = None
    arguments: Sequence[str] = ()
    directives: list[str] = field(default_factory=list)
    foreign: Scheduler | None = None  # The scheduler that it is for, if not the cluster's.


def as_spec(profiles: Profiles, seat: Seat, brought: Brought) -> tuple[JobSpec, list[Finding]]:
    target = profiles.target(seat.cluster, seat.connection)
    scheduler = profiles.scheduler(seat.cluster)
    source = brought.foreign or scheduler
    imported = source.import_script(brought.script, target, brought.directives)
    if brought.foreign:
        imported = translating.translate(imported, source, scheduler, target)
    spec, notes = imported.spec, list(imported.notes)

    changes: dict[str, object] = {}
    if brought.folder and not (spec.workdir or "").startswith(("/", "~", "$")):
        changes["workdir"] = posixpath.normpath(posixpath.join(brought.folder, spec.workdir or ""))
    if brought.arguments:
        arguments = " ".join(map(shell.word, brought.arguments))
        changes["command"] = f"set -- {arguments}\n{spec.command}"
        notes = [note for note in notes if note != TAKES_ARGUMENTS]

    findings = []
    for finding in imported.findings:
        # What reached a field has been mended on the way.
        if finding.severity == "error" and finding.line in imported.lines.values():
            message = f"{finding.message} The form has it as it was meant."
            finding = finding.model_copy(update={"severity": "warning", "message": message})
        findings.append(finding.model_copy(update={"fixes": ()}))
    if spec.directives:
        notes.append(
            info("What has no field of its own is kept as a further directive.", "directives")
        )
    return spec.model_copy(update=changes), [*brought.findings, *findings, *notes]
