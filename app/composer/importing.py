"""Bringing in what a member already has: a script, a submit command, or a file on the cluster."""

import posixpath
import re

from app.clusters.connections import Seat
from app.clusters.links import Links
from app.clusters.profiles import Profiles
from app.errors import Invalid
from app.jobs import mending
from app.jobs.converting import Brought
from app.remote.errors import RemoteError
from app.schedulers import translating
from app.spec.findings import warning
from app.spec.values import LONGEST_SCRIPT

_PLAIN_QUOTES = str.maketrans("\u201c\u201d\u201e\u2018\u2019", '"""\'\'')
_CD = re.compile(r"""\s*(?:\$ +)?cd +(?P<folder>"[^"]+"|'[^']+'|[^\s;&]+) *(?:&&|;|\n)""")


async def fetch(links: Links, profiles: Profiles, seat: Seat, path: str) -> tuple[str, str]:
    """A script on the cluster, and its folder."""
    path = profiles.target(seat.cluster, seat.usable()).expand(path.strip())
    worker = await links.of(seat.usable()).worker()
    try:
        data = await worker.read_whole(path, LONGEST_SCRIPT)
        return mending.decode(data), posixpath.dirname(path)
    except RemoteError as error:
        raise Invalid(f"{error.message.rstrip('.')}.", field="path") from None


async def bring(
    links: Links, profiles: Profiles, seat: Seat, text: str, path: str | None
) -> Brought:
    """`path` names the script on the cluster, also when `text` is the command that submits it."""
    typed = mending.plain_dashes(text[:20_000].replace("\r\n", "\n").lstrip("\ufeff"))
    entered = _CD.match(typed := typed.translate(_PLAIN_QUOTES))
    here = entered["folder"].strip("'\"") if entered else None
    typed = typed[entered.end() :] if entered else typed
    scheduler = profiles.scheduler(seat.cluster)
    call, foreign = translating.read_command_line(typed if len(text) < 20_000 else "", scheduler)
    if not call and not path:
        script, findings = mending.mend(text)
        return Brought(script, findings, foreign=translating.foreign_to(scheduler, script))
    if call and not (call.path or path):
        if not call.command:
            raise Invalid("That command names no script. Add its path.", field="script")
        script = f"#!/bin/bash\n{call.command}\n"
        return Brought(script, call.findings, here, (), call.directives, foreign)

    path = path or (call and call.path) or ""
    relative = here and not path.startswith(("~", "$"))
    text, folder = await fetch(
        links, profiles, seat, posixpath.join(here or "", path) if relative else path
    )
    script, findings = mending.mend(text)
    if not call:
        return Brought(script, findings, folder, foreign=translating.foreign_to(scheduler, script))
    target = profiles.target(seat.cluster, seat.connection)
    findings += call.findings
    arguments = []
    for word in call.arguments:
        if f"'{word}'" not in typed:  # The shell would have expanded it.
            word = target.expand(word) if word.startswith("~") else target.with_variables(word)
            if "$" in word:
                findings.append(warning(f"The argument {word} is passed as it stands.", None))
        arguments.append(word)
    return Brought(script, findings, here or folder, arguments, list(call.directives), foreign)
