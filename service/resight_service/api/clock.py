"""The API's source of the time."""

import time


class Clock:
    """The machine's clocks. Tests give the API a subclass that they can set."""

    def now_s(self) -> float:
        """Return the wall time, in seconds since 1970."""
        return time.time()

    def now_us(self) -> int:
        """Return the wall time, in microseconds since 1970."""
        return round(self.now_s() * 1e6)

    def monotonic_s(self) -> float:
        """Return a time that never goes back, for measuring durations."""
        return time.monotonic()
