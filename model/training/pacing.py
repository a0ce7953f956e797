"""Keeping a run to a time limit, whatever the machine's speed and load."""

import time


class Pace:
    """Skips steps of a schedule, evenly, so that it reaches its end by a deadline.

    Stopping at the deadline instead would leave the learning rate high and the pruning half done.
    """

    def __init__(self, steps: int, deadline: float | None) -> None:
        """`deadline` is in the terms of `time.perf_counter`. Without one, no step is skipped."""
        self.steps, self.deadline = steps, deadline
        self._start: tuple[int, float] | None = None

    def after(self, step: int) -> int:
        """The step to take once `step` is done; the last one is never skipped."""
        if self.deadline is None:
            return step + 1
        now = time.perf_counter()
        if now >= self.deadline:
            return max(step + 1, self.steps - 1)
        # A resumed run spreads what is left of its schedule over its own time.
        first, began = self._start = self._start or (step + 1, now)
        due = first + (self.steps - 1 - first) * (now - began) / (self.deadline - began)
        return max(step + 1, int(due))
