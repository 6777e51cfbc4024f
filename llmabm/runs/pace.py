"""An estimate of the time that a run has left."""

from collections.abc import Hashable, Sequence


class Pace:
    """The first day of each kind pays for its questions, and later ones find them in the cache.

    So the two sorts of day are timed apart. One average would be many times too long after day 0.
    """

    def __init__(self, kinds: Sequence[Hashable]) -> None:
        first = {kind: day for day, kind in reversed(list(enumerate(kinds)))}
        self._is_first = [first[kind] == day for day, kind in enumerate(kinds)]
        self._seconds = {True: 0.0, False: 0.0}

    def spent(self, day: int, seconds: float) -> None:
        """Add time that was spent on a day."""
        self._seconds[self._is_first[day]] += seconds

    def seconds_left(self, days_done: float) -> float | None:
        """Return the estimate, or None while there is too little to go on."""
        if days_done < 0.4:
            return None
        whole, part = int(days_done), days_done % 1
        left = 0.0
        for sort, seconds in self._seconds.items():
            done = self._is_first[:whole].count(sort) + (
                part if part and self._is_first[whole] == sort else 0
            )
            if done:
                left += (self._is_first.count(sort) - done) * seconds / done
        return left
