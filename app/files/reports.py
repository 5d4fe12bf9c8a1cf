"""Reading what sites' quota tools print. Rows that make no sense are left out."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal

import humanize

NEARLY_FULL = 0.9

_AMOUNT = r"[0-9][0-9,.]{0,34} ?[A-Za-z]{0,3}\*?"
_LIMIT = rf"{_AMOUNT}|[A-Za-z-]+"  # Or a word for none.
_THOUSANDS = re.compile(r",(?=[0-9]{3}(?![0-9]))")
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_REPORT_ROW = re.compile(
    r"\W*(?P<area>\w+) \((?:(?:user|group|project) )?(?P<owner>[^()]+)\)"
    rf" ({_AMOUNT}) ?/ ?({_LIMIT}) ({_AMOUNT}) ?/ ?({_LIMIT})\W*"
)


@dataclass(frozen=True)
class Bar:
    used: int
    limit: int | None  # The soft one, where there are two.
    hard_limit: int | None = None

    @property
    def share(self) -> float:
        return self.used / self.limit if self.limit else 0

    @property
    def is_nearly_full(self) -> bool:
        return self.share >= NEARLY_FULL


@dataclass(frozen=True)
class Quota:
    name: str
    path: str | None
    space: Bar | None = None
    files: Bar | None = None
    whole_disk: bool = False  # No quota is known, so these are the figures of everyone's files.


def in_bytes(count: int) -> str:
    """In decimal units, as the sites' tools and their documents count."""
    return humanize.naturalsize(count, format="%.1f").replace(".0 ", " ").replace(" Byte", " byte")


def amount(text: str) -> int | None:
    """Bytes or files, such as `6.66 GB`, `0B`, `1.5GiB` or `500k`. A star marks an excess."""
    pattern = r"([0-9]{1,19}(?:\.[0-9]{1,9})?) ?(?:([kmgtp])(i)?)?b?\*?"
    # Any other comma is a decimal one, as under a French or German locale.
    plain = _THOUSANDS.sub("", text.strip().lower()).replace(",", ".")
    if not (match := re.fullmatch(pattern, plain, re.ASCII)):
        return None
    power = "kmgtp".index(match[2]) + 1 if match[2] else 0
    return int(Decimal(match[1]) * (1024 if match[3] else 1000) ** power)


def read_lquota(text: str) -> list[Quota]:
    quotas: dict[str, Quota] = {}
    for line in _COLOURS.sub("", text).splitlines():
        match [cell.strip() for cell in line.strip().strip("|").split("|")]:
            # /cluster/shadow is the system's own, and nothing that members write to.
            case [path, "space" | "files" as kind, used, soft, hard] if path != "/cluster/shadow":
                if path.startswith("/") and (bar := _bar(used, soft, hard)):
                    quota = quotas.get(path, Quota(path, path))
                    is_space = kind == "space"
                    quotas[path] = (
                        replace(quota, space=bar) if is_space else replace(quota, files=bar)
                    )
    return list(quotas.values())


def read_diskusage_report(text: str, areas: Mapping[str, str]) -> list[Quota]:
    """Its rows name no paths. They are taken from `areas`, by their names in lower case."""
    quotas = []
    for line in _COLOURS.sub("", text).splitlines():
        if row := _REPORT_ROW.fullmatch(" ".join(line.split())):
            area, owner = row["area"].lower(), row["owner"]
            name, path = area.capitalize(), areas.get(area)
            if area not in ("home", "scratch"):  # Groups have these, and a member may have several.
                name, path = f"{name} {owner}", posixpath.join("/", area, owner)
            quotas.append(Quota(name, path, _bar(row[3], row[4]), _bar(row[5], row[6])))
    return quotas


def _bar(used: str, soft: str, hard: str = "") -> Bar | None:
    if (count := amount(used)) is None:
        return None
    return Bar(count, amount(soft) or amount(hard) or None, amount(hard) or None)
