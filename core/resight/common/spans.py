"""Periods of camera time, each from its start up to its end."""

from collections.abc import Iterable

Span = tuple[int, int]


def joined(spans: Iterable[Span]) -> list[Span]:
    """In order, with those that touch made one."""
    result: list[Span] = []
    for start, end in sorted(spans):
        if result and start <= result[-1][1]:
            result[-1] = result[-1][0], max(end, result[-1][1])
        else:
            result.append((start, end))
    return result


def covered_us(spans: Iterable[Span], within: Span) -> int:
    """The spans must not overlap each other."""
    return sum(max(0, min(end, within[1]) - max(start, within[0])) for start, end in spans)
