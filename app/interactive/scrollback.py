"""The end of a terminal's output, from which a page that comes back draws its screen."""

import re

KEPT = 256 * 1024

_MODES = re.compile(rb"\x1b\[\?([0-9;]{1,40})([hl])")


class Scrollback:
    def __init__(self) -> None:
        self._kept = bytearray()
        # Such as the alternate screen or bracketed paste, as the dropped output left them.
        self._modes: dict[int, bytes] = {}
        self.is_cut = False

    def add(self, data: bytes) -> None:
        self._kept += data
        if len(self._kept) < 2 * KEPT:
            return
        # A line's start is never inside a character or an escape sequence.
        cut = self._kept.find(b"\n", -KEPT, -KEPT // 2) + 1 or len(self._kept) - KEPT
        for numbers, setting in _MODES.findall(self._kept, 0, cut):
            modes = (int(number) for number in numbers.split(b";") if 0 < len(number) < 5)
            self._modes |= dict.fromkeys(modes, setting)
        del self._kept[:cut]
        self.is_cut = True

    def replay(self) -> bytes:
        return b"".join(b"\x1b[?%d%s" % mode for mode in self._modes.items()) + self._kept
