"""Taking the author out of a template, and putting in whoever runs it.

A stored path begins with `~`, or with a storage area as a variable, such as `$SCRATCH`. Commands
are never rewritten, since quoting decides what a `$` means there.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from app.library.content import Content
from app.spec.findings import validated
from app.spec.shell import VARIABLE
from app.spec.site import Target

SCRATCH_STAND_IN = "~/scratch"

# `*` is each item of a list.
_PATHS = (
    "folder",
    "spec.workdir",
    "spec.venv",
    "spec.conda.env",
    "spec.conda.root",
    "spec.container.image",
    "spec.container.binds.*.source",
    "spec.inputs.*.path",
    "spec.results.to",
)
_QUOTED = r""""[^"]*"|'[^']*'"""
_VALUE = rf"(?:{_QUOTED}|\S+)"
_SLURM_OWNER = rf"(?:--(?:acco|mail-u)\w*(?:=|[ \t]+)|-A[ \t]*){_VALUE}"
_LSF_OWNER = rf"-[Pu][ \t]+{_VALUE}"
_LOG = re.compile(rf"(?<!\S)(?:--(?:output|error)[= ]|-[oe] ?){_VALUE}")


def without_owner(content: Content) -> Content:
    """Less the author's account and mail address."""
    data = content.stored()
    for asked in (data[name] for name in ("spec", "overrides") if name in data):
        asked.pop("account", None)
        asked.get("mail", {}).pop("address", None)
        kept = (_without_owner(line) for line in asked.get("directives", ()))
        asked["directives"] = [line for line in kept if line.strip()]
    if content.script:
        data["script"] = re.sub(r"(?m)^(#SBATCH|#BSUB)(.*)(\n?)", _directive, content.script)
    return validated(Content, data | {"overrides": _unless_empty(data.get("overrides"))})


def with_general_paths(content: Content, homes: Sequence[Target]) -> Content:
    """`homes` are the author's accounts."""
    data = _with_paths(content, lambda path: general_path(path, homes))

    def general_logs(options: str) -> str:
        return _LOG.sub(lambda option: _with_user(option[0], homes, "%u"), options)

    for name in ("spec", "overrides"):
        _change(data, [name, "directives", "*"], general_logs)
    if content.script:
        data["script"] = re.sub(r"(?m)^#SBATCH.*", lambda m: general_logs(m[0]), content.script)
    for parameter in data.get("parameters", ()):
        if parameter.get("kind") == "path":
            _change(parameter, ["default"], lambda path: general_path(path, homes))
    return validated(Content, data)


def general_path(path: str, homes: Sequence[Target]) -> str:
    places = [(target.home, "~") for target in homes if target.home]
    for target in homes:
        named = {f"${name}": area for name, area in areas(target).items()}
        for general, area in named.items():
            places += [(area, general), (target.with_variables(area), general)]
    for place, general in sorted(places, key=lambda pair: -len(pair[0])):
        if len(root := place.rstrip("/")) > 1 and f"{path}/".startswith(f"{root}/"):
            return ("~" if general == "$HOME" else general) + path.removeprefix(root)
    return _with_user(path, homes, "$USER")


def areas(target: Target) -> dict[str, str]:
    """The profile's storage areas, by the variables that stand for them."""
    storage = target.profile.storage
    return {re.sub(r"[^A-Z0-9]+", "_", area.name.upper()): area.path for area in storage}


def places_at(target: Target, content: Content) -> dict[str, str]:
    """What the template's storage areas stand for there, unless the job will know by itself."""
    own = {"HOME", *(parameter.name for parameter in content.parameters)}
    own |= set(content.spec.env if content.spec else ())
    stand_in = {} if "SCRATCH" in target.variables else {"SCRATCH": SCRATCH_STAND_IN}
    places = stand_in | areas(target)
    return {name: path for name, path in places.items() if name not in own and path != f"${name}"}


def with_local_paths(content: Content, places: Mapping[str, str]) -> Content:
    return validated(Content, _with_paths(content, lambda path: local_path(path, places)))


def local_path(path: str, places: Mapping[str, str]) -> str:
    start = VARIABLE.match(path)
    return places.get(start[1] or start[2], start[0]) + path[start.end() :] if start else path


def _with_paths(content: Content, change: Callable[[str], str]) -> dict[str, Any]:
    data = content.stored()
    for path in _PATHS:
        _change(data, path.split("."), change)
    return data


def _change(data: Any, path: Sequence[str], change: Callable[[str], str]) -> None:
    step, *rest = path
    for key in range(len(data)) if step == "*" else data.keys() & {step}:
        if rest:
            _change(data[key], rest, change)
        else:
            data[key] = change(data[key])


def _with_user(path: str, homes: Sequence[Target], placeholder: str) -> str:
    for user in {target.user for target in homes if target.user and "://" not in path}:
        path = re.sub(rf"(?<=/){re.escape(user)}(?=/|$)", placeholder, path)
    return path


def _without_owner(options: str) -> str:
    """What is quoted belongs to another option, and stays."""
    return re.sub(rf"({_QUOTED})|(?:^|[ \t]+)(?:{_SLURM_OWNER}|{_LSF_OWNER})", r"\1", options)


def _directive(line: re.Match[str]) -> str:
    sign, options, end = line.groups()
    left = _without_owner(options)
    return "" if left != options and left.strip()[:1] in ("", "#") else sign + left + end


def _unless_empty(asked: dict[str, Any] | None) -> dict[str, Any] | None:
    return None if asked == {"directives": []} else asked
