"""How soon, and how many at once, calls may start: one back-off for all the workers."""

import math
import time


class Pace:
    """A busy service halves the calls in flight, and successes win them back, as in TCP."""

    def __init__(self, workers: int, rate: float | None) -> None:
        self._workers, self._gap = workers, 1 / rate if rate else 0.0
        self._window = self._quick_until = float(workers)
        self._slowed_at, self._has_recovered = -math.inf, True
        self.not_before = -math.inf

    def room(self, running: int) -> int:
        if time.monotonic() < self.not_before:
            return 0
        room = int(self._window) - running
        return min(room, 1) if self._gap else room

    def start(self) -> float:
        now = time.monotonic()
        if self._gap:
            self.not_before = max(self.not_before, now + self._gap)
        return now

    def speed_up(self, started: float) -> None:
        if self._window < self._workers and started > self._slowed_at:
            step = 1 if self._window < self._quick_until else 1 / self._window
            self._window, self._has_recovered = min(self._workers, self._window + step), True

    def slow_down(self, started: float, wait: float) -> None:
        """Calls that started before the last slowing fail for the same reason, and count once."""
        now = time.monotonic()
        self.not_before = max(self.not_before, now + wait)
        if started > self._slowed_at:
            if self._has_recovered:
                self._quick_until = max(1.0, self._window / 2)
            self._window = self._quick_until if self._has_recovered else 1.0
            self._slowed_at, self._has_recovered = now, False
