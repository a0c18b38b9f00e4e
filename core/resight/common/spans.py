"""Periods of camera time, each from its start up to its end."""

from collections.abc import Iterable, Sequence

Span = tuple[int, int]  # start and end in microseconds; the end is not included


def merge_spans(spans: Iterable[Span]) -> list[Span]:
    """Sort the spans, and merge those that touch or overlap."""
    merged: list[Span] = []
    for start_us, end_us in sorted(spans):
        if merged:
            previous_start_us, previous_end_us = merged[-1]
            if start_us <= previous_end_us:
                merged[-1] = (previous_start_us, max(end_us, previous_end_us))
                continue
        merged.append((start_us, end_us))
    return merged


def covered_us(spans: Iterable[Span], within: Span) -> int:
    """Return how much of `within` the spans cover. They must not overlap each other."""
    earliest_us, latest_us = within
    return sum(max(0, min(end_us, latest_us) - max(start_us, earliest_us)) for start_us, end_us in spans)


def spans_without(spans: Iterable[Span], holes: Sequence[Span]) -> list[Span]:
    """Return what is left of the spans outside the holes, which must be in order and must not overlap."""
    left: list[Span] = []
    for start_us, end_us in spans:
        kept_from_us = start_us
        for hole_start_us, hole_end_us in holes:
            if hole_start_us < end_us and hole_end_us > kept_from_us:
                left.append((kept_from_us, hole_start_us))
                kept_from_us = hole_end_us
        left.append((kept_from_us, end_us))
    return [(start_us, end_us) for start_us, end_us in left if start_us < end_us]


def enclosing_span(spans: Iterable[Span]) -> Span | None:
    """Return the shortest span that holds all of these, or None if there are none."""
    times_us = [time_us for span in spans for time_us in span]
    return (min(times_us), max(times_us)) if times_us else None
