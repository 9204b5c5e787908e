import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from berth._errors import BerthError, ConnectionFailedError
from berth._values import seconds

_FIRST_DELAY = 0.025
_LONGEST_DELAY = 2.0


@dataclass(frozen=True, kw_only=True)
class Retry:
    first_contact: timedelta | float = 1
    """How long to keep trying a server that has not been reached yet."""
    outage: timedelta | float = 60
    """How long to keep trying a server that went away or is busy."""
    on_retry: Callable[[BerthError], object] | None = None
    """Told of each failure that is about to be tried again. It is not awaited."""


class Backoff:
    """One call's patience. Time spent connected does not use it up, since a call may rightly wait for hours."""

    def __init__(self, retry: Retry) -> None:
        self._retry = retry
        self.reset()

    def reset(self) -> None:
        """The call made progress, so the next failure starts a new outage."""
        self._ceiling = _FIRST_DELAY
        self._spent = 0.0
        self._tried_at = time.monotonic()

    def delay_after(self, error: BerthError, *, reached: bool) -> float:
        """Seconds until the next try. It raises `error` if there should be none."""
        if isinstance(error, ConnectionFailedError) and not error.permanent:
            self._spent += 0 if error.connected else max(0, time.monotonic() - self._tried_at)
        elif error.code not in ("rate_limited", "unavailable"):
            raise error
        left = seconds(self._retry.outage if reached else self._retry.first_contact) - self._spent
        asked = error.retry_after or 0
        if left <= asked:
            raise error
        if self._retry.on_retry:
            self._retry.on_retry(error)
        delay = min(left, asked + self._ceiling * random.uniform(0.5, 1))
        self._ceiling = min(_LONGEST_DELAY, self._ceiling * 2)
        self._spent += delay
        self._tried_at = time.monotonic() + delay
        return delay
