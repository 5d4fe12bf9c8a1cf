"""A bound on how much of their kernels' output the portal holds for one member."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from app.errors import Unavailable

MOST_HELD = 128 * 2**20

Hold = Callable[[int], None]


class Holdings:
    """A WebSocket's message can only be passed on whole, and a member may have many under way."""

    def __init__(self) -> None:
        self._by_person = Counter[int]()

    @contextmanager
    def of(self, person_id: int) -> Iterator[Hold]:
        """For one connection, which says how many bytes it holds whenever that changes."""
        own = 0

        def hold(size: int) -> None:
            nonlocal own
            if self._by_person[person_id] - own + size > MOST_HELD:
                raise Unavailable("Your notebooks are sending more at once than the portal holds.")
            self._by_person[person_id] += size - own
            own = size

        try:
            yield hold
        finally:
            self._by_person[person_id] -= own
