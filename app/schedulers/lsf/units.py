"""LSF's own spelling of times and sizes."""

import math
import re
from fractions import Fraction

from app.spec.quantities import HOUR, MINUTE

_MIB_PER = {unit: Fraction(1024) ** power for power, unit in enumerate("KMGT", -1)}


def write_time(seconds: int) -> str:
    hours, minutes = divmod(math.ceil(seconds / MINUTE), 60)
    return f"{hours}:{minutes:02}"


def read_time(text: str) -> int | None:
    """Seconds. `10` is minutes, and `10:00` is hours."""
    match = re.fullmatch(r"(?:([0-9]{1,6}):)?([0-9]{1,9})", text)
    return int(match[1] or 0) * HOUR + int(match[2]) * MINUTE if match else None


def write_size(size: float, unit: str, *, whole: bool = False) -> str:
    """A bare number, rounded up. Large units get decimals where LSF takes them."""
    amount = Fraction(size) / _MIB_PER[unit[0]]
    if whole or _MIB_PER[unit[0]] <= 1:
        return str(math.ceil(amount))
    return f"{math.ceil(amount * 100) / 100:.2f}".rstrip("0").rstrip(".")


def read_size(text: str, unit: str = "MB") -> int | None:
    """MiB, from such as `4GB`, `1.8 Gbytes`, or a bare number in `unit`."""
    match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]{1,9})?) ?(?:([KMGT])(?:B|BYTES)?)?", text.upper())
    return math.ceil(Fraction(match[1]) * _MIB_PER[match[2] or unit[0]]) if match else None
