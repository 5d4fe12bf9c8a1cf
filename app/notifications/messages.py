"""The words of a mail or a chat message."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

MOST_LISTED = 10


@dataclass(frozen=True)
class Entry:
    title: str
    body: str
    link: str
    is_urgent: bool


@dataclass(frozen=True)
class Message:
    title: str
    body: str
    is_urgent: bool


def compose(entries: Sequence[Entry], home: str, escape: Callable[[str], str] = str) -> Message:
    """One message for all. `escape` applies to their text, and not to our links."""
    # Bad news first, so that it makes the title and is the last to be left out.
    ordered = sorted(entries, key=lambda entry: not entry.is_urgent)
    first, others = ordered[0], len(ordered) - 1

    def details(entry: Entry) -> str:
        return f"{escape(entry.body)}\n{entry.link}".lstrip()

    if not others:
        return Message(escape(first.title), details(first), first.is_urgent)
    parts = [f"{escape(entry.title)}\n{details(entry)}" for entry in ordered[:MOST_LISTED]]
    if left_out := ordered[MOST_LISTED:]:
        parts.append(f"And {len(left_out)} more.\n{home}")
    return Message(f"{escape(first.title)}, and {others} more", "\n\n".join(parts), first.is_urgent)
