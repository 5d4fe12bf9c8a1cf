"""A log's bytes as text, for clients that want no bytes."""

import codecs
from dataclasses import dataclass

from app.logs.following import Piece


@dataclass(frozen=True)
class Text:
    text: str
    start: int
    end: int  # Where to resume. It never falls inside a character.
    truncated: bool = False


class Decoder:
    """Holds back a character that is cut between pieces, and marks bytes that make none."""

    def __init__(self) -> None:
        self._utf8 = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._end = 0

    def decode(self, piece: Piece) -> Text | None:
        if piece.start != self._end:
            self._utf8.reset()
        start, self._end = piece.start - self._held_back, piece.end
        text = self._utf8.decode(piece.data)
        if not text and not piece.truncated:
            return None
        return Text(text, start, piece.end - self._held_back, piece.truncated)

    def finish(self) -> Text | None:
        start = self._end - self._held_back
        rest = self._utf8.decode(b"", final=True)
        return Text(rest, start, self._end) if rest else None

    @property
    def _held_back(self) -> int:
        return len(self._utf8.getstate()[0])
