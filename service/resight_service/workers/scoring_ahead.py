"""Scoring reports in the builder, to help matchers that are behind.

The builder has just decoded each crop, and would otherwise leave its core idle. Its scores go with the
report's entry in the matchers' queue, and only fill a matcher's cache. So they change no decision.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pydantic import TypeAdapter

from resight.appearance.cue import GlobalRatios, TemplateBuilder
from resight.association.link_version import LinkVersion
from resight.common.reports import Report
from resight.common.spans import Span
from resight.links.candidates import MAX_CANDIDATES, is_candidate
from resight.links.scoring import Scores, score_gallery
from resight.site import Link
from resight.site.link import LinkKey
from resight_service.storage import Store
from resight_service.storage.records import Record
from resight_service.storage.templates import TemplateKey
from resight_service.workers.recent_scores import Basis, KeptScores, Looks, basis_of, looks_of

_PairRow = tuple[Looks, float, float, tuple[float, ...]]  # the earlier report, and its `Scores`
_LinkRow = tuple[LinkKey, Looks, tuple[str, str], list[_PairRow]]  # with the later report and the `Basis`
_ROWS = TypeAdapter(list[_LinkRow])


class _Job(NamedTuple):
    """One later report on one link."""

    link: Link
    version: LinkVersion
    window: tuple[str, Span]  # the camera and the times of its candidates


class _Candidate:
    """A gallery item for an earlier report. Unlike a matcher's, it builds no template that is missing."""

    def __init__(self, record: Record, templates: Mapping[TemplateKey, bytes], store: Store) -> None:
        self.record = record
        self.report = record.to_report()
        self._templates = templates
        self._store = store

    def is_built(self, builders: Sequence[TemplateBuilder]) -> bool:
        return all(
            (digest, builder.id) in self._templates
            for builder in builders
            for digest in self.record.crop_digests
        )

    def templates(self, builder: TemplateBuilder) -> Sequence[bytes]:
        return [self._templates[digest, builder.id] for digest in self.record.crop_digests]

    def crops(self) -> Sequence[bytes]:
        stored = self._store.crops.get(self.record.crop_digests)
        crops = [crop for digest in self.record.crop_digests if (crop := stored[digest])]
        return crops if len(crops) == len(self.record.crop_digests) else ()


class ScoringAhead:
    """The scoring of one batch. Give it the reports in time order, as one may be another's candidate."""

    def __init__(self, store: Store, batch: Mapping[str, Record]) -> None:
        timelines = store.links.link_versions().timelines
        self._jobs: dict[str, list[_Job]] = defaultdict(list)
        for record in batch.values():
            for link in store.site.links_to(record.camera):
                version = timelines[link.key].at(record.time_us)
                shortest_us, longest_us = version.window_us
                span = (record.time_us - longest_us, record.time_us - shortest_us + 1)
                self._jobs[record.id].append(_Job(link, version, (link.from_camera, span)))
        jobs = [job for its_jobs in self._jobs.values() for job in its_jobs]
        self._ids_by_window = store.reports.newest_ids([job.window for job in jobs], MAX_CANDIDATES)

        cue_ids: dict[str, set[str]] = defaultdict(set)  # by the id of each candidate
        for job in jobs:
            its_cue_ids = [builder.id for builder in job.version.scorer.template_builders]
            for earlier_id in self._ids_by_window[job.window]:
                cue_ids[earlier_id].update(its_cue_ids)
        others = store.reports.get(cue_ids.keys() - batch.keys())
        stored = store.templates.get(
            (digest, cue_id)
            for record in others.values()
            for digest in record.crop_digests
            for cue_id in cue_ids[record.id]
        )
        self._templates = {key: template for key, template in stored.items() if template}
        self._candidates = {
            id: _Candidate(record, self._templates, store)
            for id, record in {**others, **batch}.items()
            if id in cue_ids
        }

    def add_templates(self, templates: Mapping[TemplateKey, bytes]) -> None:
        self._templates.update(templates)

    def score(self, record: Record, later: Report) -> bytes:
        """Return a report's scores with those of its candidates that have been built, packed."""
        rows: list[_LinkRow] = []
        for link, version, window in self._jobs[record.id]:
            builders = version.scorer.template_builders
            gallery = [
                item
                for item in map(self._candidates.get, self._ids_by_window[window])
                if item and item.is_built(builders) and is_candidate(link, version, item.report, later)
            ]
            if gallery:
                by_item = zip(gallery, score_gallery(version.scorer, later, gallery), strict=True)
                pairs: list[_PairRow] = [
                    (looks_of(item.record), *scores) for item, scores in by_item if scores
                ]
                rows.append((link.key, looks_of(record), basis_of(version.scorer), pairs))
        return _ROWS.dump_json(rows) if rows else b""


def unpack_scores(packed: bytes) -> dict[tuple[LinkKey, Looks], KeptScores]:
    """Return what `ScoringAhead.score` has packed, by link and later report."""
    unpacked = {}
    for link, later, basis, pairs in _ROWS.validate_json(packed):
        by_earlier = {
            earlier: Scores(cascade, cohort_score, GlobalRatios._make(global_ratios))
            for earlier, cascade, cohort_score, global_ratios in pairs
        }
        unpacked[link, later] = KeptScores(Basis(*basis), by_earlier)
    return unpacked
