"""The wall clock."""

import time


def wall_time_us() -> int:
    """Return this machine's time, in microseconds since 1970."""
    return time.time_ns() // 1000
