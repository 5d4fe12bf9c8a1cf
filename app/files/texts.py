"""Text files in a browser's form, and back, with every byte that was not edited left as it was."""

import re
from codecs import BOM_UTF8
from collections import Counter

from app.errors import Invalid

LARGEST_EDITED = 512 * 1024


def editable(data: bytes) -> str:
    """The text as a form holds it. A file that would not survive that is refused."""
    try:
        text = data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise _refusal("is not UTF-8 text") from None
    if "\0" in text:
        raise _refusal("is not text")
    if "\r" in text:
        raise _refusal("has carriage returns within its lines")
    return text


def as_typed(sent: str) -> str:
    return re.sub(r"\r\n?", "\n", sent)


def encoded(text: str, original: bytes) -> bytes:
    """`text` with the original's byte-order mark and line ends. New lines get its commonest."""
    old = re.findall(rb"(?m)^([^\r\n]*)(\r?\n)", original.removeprefix(BOM_UTF8))
    before, ends = [line for line, _ in old], [end for _, end in old]
    *lines, last = text.encode().split(b"\n")
    usual = Counter(ends).most_common(1)[0][0] if ends else b"\n"

    head = _in_common(before, lines)
    tail = _in_common(before[head:][::-1], lines[head:][::-1])
    known = dict(old[head : len(old) - tail])
    middle = [known.get(line, usual) for line in lines[head : len(lines) - tail]]
    chosen = [*ends[:head], *middle, *ends[len(ends) - tail :]]

    mark = BOM_UTF8 if original.startswith(BOM_UTF8) else b""
    return mark + b"".join(line + end for line, end in zip(lines, chosen, strict=True)) + last


def _in_common(old: list[bytes], new: list[bytes]) -> int:
    """How many lines both start with."""
    pairs = list(zip(old, new, strict=False))
    return next((index for index, (a, b) in enumerate(pairs) if a != b), len(pairs))


def _refusal(reason: str) -> Invalid:
    return Invalid(f"This file {reason}, so editing it here would damage it. Download it instead.")
