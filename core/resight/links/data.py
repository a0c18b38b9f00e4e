"""What a link learns from, whether that is in Redis or in memory."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from resight.common.reports import Pass
from resight.links.pair_table import PairTable
from resight.links.sample import BestCandidate
from resight.site import Link


class UnavailableError(Exception):
    """Crops or pairs that are kept elsewhere cannot be read just now."""


class LinkData(Protocol):
    """A site's reports, pairs and decisions. Periods include both their ends.

    `best_crops` and `pairs` may raise an `UnavailableError`.
    """

    def next_report_us(self, camera: str, after_us: int) -> int | None:
        """The time of a camera's first report after a time."""

    def count(self, camera: str, since_us: int, until_us: int) -> int:
        """How many reports a camera made in a period."""

    def passes(self, camera: str, since_us: int, until_us: int, newest: int | None = None) -> Sequence[Pass]:
        """A camera's reports in a period, in time order: all of them, or so many of the newest."""

    def best_crops(self, ids: Sequence[str]) -> list[bytes]:
        """The best crop of each of these reports that still has one, in their order."""

    def pair_table(self, link: Link, later_ids: Sequence[str], scorer_id: str) -> PairTable:
        """The pairs of these reports at the link's second camera that this scorer has scored."""

    def best_candidates(self, link: Link, since_us: int, until_us: int) -> Mapping[str, BestCandidate]:
        """By id, the best candidate of each report that has one, at the link's second camera."""
