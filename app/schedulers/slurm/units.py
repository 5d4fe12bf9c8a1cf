"""Slurm's own spelling of times and sizes."""

import math
import re

from app.spec.quantities import DAY, HOUR, MINUTE

_MIB_PER = {"K": 1 / 1024, "M": 1, "G": 1024, "T": 1024**2, "P": 1024**3}


def write_time(seconds: int) -> str:
    days, rest = divmod(seconds, DAY)
    clock = f"{rest // HOUR:02}:{rest % HOUR // MINUTE:02}:{rest % MINUTE:02}"
    return f"{days}-{clock}" if days else clock


def read_time(text: str) -> int | None:
    """Seconds, or None for words such as UNLIMITED. `10` is minutes and `10:00` minutes too."""
    match = re.fullmatch(r"(?:([0-9]{1,9})-)?([0-9]{1,9}(?::[0-9]{1,9}){0,2})(?:\.[0-9]+)?", text)
    if not match:
        return None
    parts = [int(part) for part in match[2].split(":")]
    units = (HOUR, MINUTE, 1) if match[1] or len(parts) == 3 else (MINUTE, 1)
    return int(match[1] or 0) * DAY + sum(p * unit for p, unit in zip(parts, units, strict=False))


def read_size(text: str) -> int | None:
    """MiB, which is also the unit of a bare number."""
    match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?)(?:([KMGTP])B?)?", text.upper())
    return math.ceil(float(match[1]) * _MIB_PER[match[2] or "M"]) if match else None


def is_time(text: str) -> bool:
    """Whether sbatch takes it."""
    is_word = text.upper() in ("UNLIMITED", "INFINITE", "-1")
    return is_word or ("." not in text and read_time(text) is not None)


def is_size(text: str) -> bool:
    """Whether sbatch takes it."""
    return "." not in text and read_size(text) is not None
