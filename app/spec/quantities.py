"""Sizes and durations, read as people type them. Sizes are in MiB and durations in seconds."""

import math
import re
from fractions import Fraction

MINUTE, HOUR, DAY = 60, 3600, 86400
LONGEST = 365 * DAY
LARGEST = 1024**3

_NUMBER = r"\d{1,12}(?:[.,]\d{1,6})?|[.,]\d{1,6}"
_SIZE = re.compile(rf"({_NUMBER}) ?([kmgt])(?:i?b(?:ytes?)?|i|(?:ilo|ega|iga|era)bytes?|igs?)?")
_MIB_PER = {"m": 1, "g": 1024, "t": 1024**2}

_PART = re.compile(rf"({_NUMBER}) ?([a-z]*)(?:,? (?:and )?)?")
_SECONDS_PER = {
    name: seconds
    for seconds, names in {
        7 * DAY: "w week weeks",
        DAY: "d day days",
        HOUR: "h hr hrs hour hours",
        MINUTE: "m min mins minute minutes",
        1: "s sec secs second seconds",
    }.items()
    for name in names.split()
}
_NEXT_SMALLER = {DAY: HOUR, HOUR: MINUTE, MINUTE: 1}


class Ambiguous(ValueError):
    def __init__(self, text: str, *readings: str) -> None:
        super().__init__(f"{text} can be read in two ways. Do you mean {' or '.join(readings)}?")
        self.readings = readings


def parse_size(text: str) -> int:
    """Units are binary, as schedulers count them: 1 GB is 1,024 MB. Rounded up to whole MiB."""
    text = _tidy(text)
    if re.fullmatch(_NUMBER, text):
        raise Ambiguous(text, f"{text}G", f"{text}M")
    if not (match := _SIZE.fullmatch(text)):
        raise ValueError("Write a size such as 32G or 500M.")
    size = math.ceil(_number(match[1]) * _MIB_PER.get(match[2], Fraction(1, 1024)))
    if not 0 < size <= LARGEST:
        raise ValueError("The size must be between 1M and 1024T.")
    return size


def format_size(size: int) -> str:
    """The exact size in the largest unit that divides it."""
    unit = next(unit for unit in "tgm" if size % _MIB_PER[unit] == 0)
    return f"{size // _MIB_PER[unit]}{unit.upper()}"


def size_in_words(size: float) -> str:
    unit = next((unit for unit in "tg" if size >= _MIB_PER[unit]), "m")
    return f"{round(size / _MIB_PER[unit], 2):g} {unit.upper()}B"


def parse_duration(text: str) -> int:
    text = _tidy(text)
    if re.fullmatch(_NUMBER, text):
        raise Ambiguous(text, f"{text}m", f"{text}h")
    if match := re.fullmatch(r"(\d{1,4}):(\d\d)", text):
        first, second = int(match[1]), int(match[2])
        as_hours = format_duration(first * HOUR + second * MINUTE)
        as_minutes = format_duration(first * MINUTE + second)
        raise Ambiguous(text, as_hours, as_minutes)
    seconds = _read_clock(text) if re.fullmatch(r"[\d:-]+", text) else _read_units(text)
    if seconds is None:
        raise ValueError("Write a time such as 90m, 4h, 2 days or 1-12:00:00.")
    if not 0 < seconds <= LONGEST:
        raise ValueError("The time must be between one second and 365 days.")
    return seconds


def format_duration(seconds: int) -> str:
    return "".join(f"{count}{unit[0]}" for count, unit in _split(seconds)) or "0s"


def duration_in_words(seconds: int) -> str:
    return " ".join(f"{count} {unit}{'s' * (count != 1)}" for count, unit in _split(seconds))


def _split(seconds: int) -> list[tuple[int, str]]:
    parts = []
    for unit in ("day", "hour", "minute", "second"):
        count, seconds = divmod(seconds, _SECONDS_PER[unit])
        if count:
            parts.append((count, unit))
    return parts


def _read_clock(text: str) -> int | None:
    match = re.fullmatch(r"(?:(\d{1,4})-)?(\d{1,5})(?::(\d\d?))?(?::(\d\d?))?", text)
    if not match:
        return None
    days, hours, minutes, seconds = match.groups()
    if days is None and seconds is None:
        return None
    return int(days or 0) * DAY + int(hours) * HOUR + int(minutes or 0) * MINUTE + int(seconds or 0)


def _read_units(text: str) -> int | None:
    total, unit, position = Fraction(0), 0, 0
    while position < len(text):
        if not (match := _PART.match(text, position)):
            return None
        position = match.end()
        # In 2h30 the last number takes the next smaller unit.
        smaller = _SECONDS_PER.get(match[2]) if match[2] else _NEXT_SMALLER.get(unit)
        if not smaller or 0 < unit <= smaller:
            return None
        unit = smaller
        total += _number(match[1]) * unit
    return math.ceil(total)


def _number(text: str) -> Fraction:
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        whole, decimal = text.replace(",", ""), text.replace(",", ".").rstrip("0").rstrip(".")
        raise ValueError(f"{text} can be read in two ways. Do you mean {whole} or {decimal}?")
    return Fraction(text.replace(",", "."))


def _tidy(text: str) -> str:
    return " ".join(text.lower().split())
