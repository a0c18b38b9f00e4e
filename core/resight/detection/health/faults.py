"""The periods in which something was wrong with a camera's picture, and the words for them."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from resight.common.spans import Span, merge_spans
from resight.common.times import to_rfc3339
from resight.site.camera import FaultKind


class Fault(NamedTuple):
    """One period in which one thing was wrong."""

    kind: FaultKind
    cause: str  # a clause such as "its picture is black"
    from_us: int
    until_us: int

    @property
    def is_unwatched(self) -> bool:
        """Whether its time is left out of the watched time. An unreliable picture still gives counts."""
        return self.kind != "unreliable"

    def warning(self, when: str) -> str:
        outcome = "That time does not count as watched" if self.is_unwatched else "Counts may be wrong"
        return f"{self.cause}. {outcome}: {when}"


class Symptom(NamedTuple):
    """What one check finds in a picture. It is a fault only once it has lasted."""

    kind: FaultKind
    cause: str
    since_us: int
    is_sure: bool


def unwatched_spans(faults: Iterable[Fault]) -> list[Span]:
    return merge_spans((fault.from_us, fault.until_us) for fault in faults if fault.is_unwatched)


def faults_within(faults: Iterable[Fault], span: Span) -> list[Fault]:
    """Return the parts of the faults that lie in a span."""
    start_us, end_us = span
    return [
        fault._replace(from_us=max(fault.from_us, start_us), until_us=min(fault.until_us, end_us))
        for fault in faults
        if fault.from_us < end_us and fault.until_us > start_us
    ]


def describe_faults(faults: Iterable[Fault]) -> list[str]:
    """Return one warning for each cause, with its times."""
    faults_by_cause = defaultdict(list)
    for fault in faults:
        faults_by_cause[fault.cause].append(fault)
    warnings = []
    for alike in faults_by_cause.values():
        spans = merge_spans((fault.from_us, fault.until_us) for fault in alike)
        when = f"from {to_rfc3339(spans[0][0])} to {to_rfc3339(spans[-1][1])}"
        if len(spans) > 1:
            total_s = sum(end_us - start_us for start_us, end_us in spans) / 1e6
            when = f"{total_s:.0f} s in {len(spans)} periods, {when}"
        warnings.append(alike[0].warning(when))
    return warnings
