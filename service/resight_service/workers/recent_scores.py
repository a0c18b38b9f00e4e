"""The matcher's newest scores, kept so that a link that learns need not score its pairs again."""

import hashlib
from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from resight.appearance.cue import GalleryItem
from resight.appearance.scorer import LinkScorer
from resight.common.reports import Report
from resight.links.scoring import Scores, score_gallery
from resight.site.link import LinkKey
from resight_service.storage.records import Record

MAX_KEPT_PAIRS = 20_000  # about 10 MB

# All that the cues see of a report: its crops' digests and its class. An id may come back with other crops.
Looks = tuple[tuple[str, ...], str | None]


class Basis(NamedTuple):
    """Digests of all that scores depend on in a scorer, which are the same in every process."""

    cues: str  # the cues' coefficients and the cameras' overlays
    profiles: str  # the cameras' statistics, on which only the global cues depend


_bases = WeakKeyDictionary[LinkScorer, Basis]()


class KeptScores(NamedTuple):
    """One later report's scores on one link."""

    basis: Basis
    by_earlier: dict[Looks, Scores]


class RecentScores:
    """A cache of scores. It gives what the scorer would, so no decision depends on what it holds."""

    def __init__(self) -> None:
        self._kept: OrderedDict[tuple[LinkKey, Looks], KeptScores] = OrderedDict()
        self._pair_count = 0

    def keep(self, link: LinkKey, later: Looks, kept: KeptScores) -> None:
        """Keep a report's scores in place of any that it had."""
        self._drop((link, later))
        if not kept.by_earlier:
            return
        self._kept[link, later] = kept
        self._pair_count += len(kept.by_earlier)
        while self._pair_count > MAX_KEPT_PAIRS:
            self._drop(next(iter(self._kept)))

    def find(
        self, link: LinkKey, scorer: LinkScorer, later: Record, earlier: Iterable[Record]
    ) -> list[Scores] | None:
        """Return the scores with each earlier report, or None if any of them is still to be worked out."""
        kept = self._kept.get((link, looks_of(later)))
        if kept is None or kept.basis != basis_of(scorer):
            return None
        try:
            return [kept.by_earlier[looks_of(record)] for record in earlier]
        except KeyError:
            return None

    def score(
        self,
        link: LinkKey,
        scorer: LinkScorer,
        later: Report,
        gallery: Sequence[GalleryItem],
        records: Mapping[str, Record],
    ) -> list[Scores | None]:
        """Do as `score_gallery`. `records` has the record of the later report and of each earlier one."""
        later_looks = looks_of(records[later.id])
        earlier_looks = [looks_of(records[item.report.id]) for item in gallery]
        items = dict(zip(earlier_looks, gallery, strict=True))
        by_earlier = _still_valid(self._kept.get((link, later_looks)), scorer, later, items)

        missing = [looks for looks in items if looks not in by_earlier]
        if missing:
            new_scores = score_gallery(scorer, later, [items[looks] for looks in missing])
            for looks, scores in zip(missing, new_scores, strict=True):
                if scores:
                    by_earlier[looks] = scores
        self.keep(link, later_looks, KeptScores(basis_of(scorer), by_earlier))
        return [by_earlier.get(looks) for looks in earlier_looks]

    def _drop(self, key: tuple[LinkKey, Looks]) -> None:
        if kept := self._kept.pop(key, None):
            self._pair_count -= len(kept.by_earlier)


def looks_of(record: Record) -> Looks:
    return record.crop_digests, record.vehicle_class


def basis_of(scorer: LinkScorer) -> Basis:
    if scorer not in _bases:
        cue_ids = [builder.id for builder in scorer.template_builders]
        _bases[scorer] = Basis(
            cues=_digest(repr((cue_ids, scorer.cameras.overlays))),
            profiles=_digest(scorer.cameras.model_dump_json()),
        )
    return _bases[scorer]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _still_valid(
    kept: KeptScores | None, scorer: LinkScorer, later: Report, items: Mapping[Looks, GalleryItem]
) -> dict[Looks, Scores]:
    """Bring kept scores up to date. New weights change none, and new profiles only the global cues'."""
    basis = basis_of(scorer)
    if kept is None or kept.basis.cues != basis.cues:
        return {}
    if kept.basis == basis:
        return dict(kept.by_earlier)
    known = [looks for looks in items if looks in kept.by_earlier]
    ratios = scorer.global_cues.log_ratios(later, [items[looks] for looks in known])
    return {
        looks: kept.by_earlier[looks]._replace(global_ratios=global_ratios)
        for looks, global_ratios in zip(known, ratios, strict=True)
    }
