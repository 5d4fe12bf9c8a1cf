"""One state of the composer: what its fields hold, and the job that they make."""

import hashlib
import re
import secrets
from collections.abc import Sequence
from dataclasses import replace

from app.clusters.connections import Seat
from app.clusters.profiles import Profiles
from app.composer import form
from app.composer.form import Values
from app.errors import BatchdeckError
from app.jobs import drafts
from app.jobs.drafts import Draft
from app.jobs.waiting import Parent
from app.spec.arrays import parse_tasks
from app.spec.findings import Blocked, Finding, error, validated
from app.spec.job import JobSpec
from app.spec.resources import Resources

TEST_TIME = 600
_BLANKS = {"command": "# Your command", "script": "#!/bin/bash\n"}


def choose_seat(seats: Sequence[Seat], name: str | None) -> Seat:
    """The one named, or else the first that is ready."""
    return max(seats, key=lambda s: (s.cluster.name == name, s.is_set_up and not s.switched_off))


def seat_to_start_on(seats: Sequence[Seat], name: str) -> Seat:
    """A new form opens on one that is switched off only if there is no other."""
    return choose_seat([seat for seat in seats if not seat.switched_off] or seats, name)


def draft_of(profiles: Profiles, seat: Seat, values: Values) -> Draft:
    if values.get("mode") != "script":
        return drafts.from_spec(profiles, seat, form.read_spec(values))
    return drafts.from_script(
        profiles,
        seat,
        values.get("script", ""),
        values.get("folder", "").strip().replace("\0", ""),
        form.read_arguments(values.get("arguments", "")),
        form.read_overrides(values),
    )


def parents(values: Values) -> list[Parent]:
    """The job chosen under "Start after", if any."""
    if not values.get("after"):
        return []
    return [validated(Parent, {"job": values["after"], "on": values.get("after.on", "success")})]


def preview_of(
    profiles: Profiles, seat: Seat, values: Values
) -> tuple[Draft | None, Sequence[Finding]]:
    """As much of the job as can be read while it is being typed, and what cannot."""
    blanks = {name: text for name, text in _BLANKS.items() if not values.get(name, "").strip()}
    unreadable: list[Finding] = []
    for _ in range(3):  # Lists are read first, and single values after them.
        wrong = {finding.field for finding in unreadable}
        try:
            readable = {name: value for name, value in values.items() if name not in wrong}
            return draft_of(profiles, seat, readable | blanks), unreadable
        except BatchdeckError as failure:
            unreadable += [found for found in findings_of(failure) if found.field not in wrong]
    return None, unreadable


def as_test_run(profiles: Profiles, draft: Draft) -> Draft:
    """The same job, cut down to its first task and ten minutes."""
    first = str(parse_tasks(draft.plan.array)[0]) if draft.plan.array else None
    short = {"time": TEST_TIME, "array": first, "throttle": None}
    if spec := draft.spec:
        changes = short | {"name": f"{spec.title[:190]} (test)", "warning": None}
        test = drafts.from_spec(profiles, draft.seat, spec.model_copy(update=changes))
    else:
        overrides, batch = (draft.overrides or Resources()).model_copy(update=short), draft.batch
        test = drafts.from_script(
            profiles, draft.seat, batch.script, batch.folder, batch.arguments, overrides
        )
    return replace(test, full_job=draft, origin=draft.origin)


def idempotency_key(values: Values, draft: Draft) -> str:
    """A double click makes one job; going back and changing something makes another."""
    spec = draft.spec.model_dump_json() if draft.spec else ""
    sent = (values.get("nonce") or secrets.token_hex(), draft.seat.cluster.name, draft.batch, spec)
    return hashlib.sha256(repr(sent).encode()).hexdigest()


def findings_of(failure: BatchdeckError) -> Sequence[Finding]:
    if isinstance(failure, Blocked):
        return failure.findings
    return [error(failure.message, failure.field)]


def matching_modules(known: Sequence[str], typed: str, loaded: JobSpec | None) -> list[str]:
    """Names that begin with the search come first, and among a package's versions the newest."""
    if not (words := typed.lower().split()):
        return []
    found = [name for name in known if all(word in name.lower() for word in words)]
    found.sort(key=lambda name: [int(n) for n in re.findall(r"[0-9]{1,9}", name)], reverse=True)
    found.sort(key=lambda name: (not name.lower().startswith(words[0]), name.partition("/")[0]))
    return [name for name in found if not loaded or name not in loaded.modules][:12]
