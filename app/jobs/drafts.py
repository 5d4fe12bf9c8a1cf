"""A job that is ready to submit: its exact script, and what checking it turned up."""

import re
from dataclasses import dataclass

from app.clusters.connections import Seat
from app.clusters.profiles import Profiles
from app.errors import Invalid
from app.schedulers.base import Plan
from app.spec.findings import Finding
from app.spec.job import JobSpec
from app.spec.values import LONGEST_SCRIPT


@dataclass(frozen=True)
class Draft:
    seat: Seat
    script: str
    plan: Plan
    findings: list[Finding]
    spec: JobSpec | None = None


def from_spec(profiles: Profiles, seat: Seat, spec: JobSpec) -> Draft:
    scheduler = profiles.scheduler(seat.cluster)
    target = profiles.target(seat.cluster, seat.connection)
    script = scheduler.write_script(spec, target)
    plan = scheduler.plan(script, target)
    return Draft(seat, script, plan, [*scheduler.check(spec, target), *plan.findings], spec)


def from_script(profiles: Profiles, seat: Seat, script: str) -> Draft:
    script, findings = mend(script)
    target = profiles.target(seat.cluster, seat.connection)
    plan = profiles.scheduler(seat.cluster).plan(script, target)
    return Draft(seat, script, plan, [*findings, *plan.findings])


def mend(script: str) -> tuple[str, list[Finding]]:
    """Undo what editors do to a script and schedulers refuse, saying so."""
    if len(script.encode()) > LONGEST_SCRIPT:
        raise Invalid("The script is over 1 MB. Keep data in files of its own.", field="script")
    if not script.strip() or "\0" in script:
        raise Invalid("That is not a script: it is empty, or not plain text.", field="script")
    findings = []
    for pattern, replacement, note in (
        (r"\A\ufeff", "", "Removed the byte-order mark at the start."),
        (r"\r\n", "\n", "Changed Windows line ends to Unix ones."),
        (r"\A\s+(?=#!)", "", "Removed the blank space before #!, which must come first."),
        (r"\A(?!#!)", "#!/bin/bash\n", "Added #!/bin/bash as the first line."),
    ):
        script, count = re.subn(pattern, replacement, script)
        if count:
            findings.append(Finding(severity="info", message=note))
    return script, findings
