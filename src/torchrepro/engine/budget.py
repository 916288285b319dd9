"""The time that a command has for starting attempts."""

import contextlib
import math
import time
from collections.abc import Iterator


class Budget:
    def __init__(self, seconds: float | None) -> None:
        self._deadline = time.monotonic() + (seconds or math.inf)

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    @property
    def is_over(self) -> bool:
        return self.seconds_left < 0

    def only_for(self, seconds: float) -> contextlib.AbstractContextManager[None]:
        """Inside this, the budget ends after so many seconds, if not before."""
        return self._ending_at(min(self._deadline, time.monotonic() + seconds))

    def lifted(self) -> contextlib.AbstractContextManager[None]:
        return self._ending_at(math.inf)

    @contextlib.contextmanager
    def _ending_at(self, deadline: float) -> Iterator[None]:
        whole, self._deadline = self._deadline, deadline
        try:
            yield
        finally:
            self._deadline = whole
