"""Scoring one report against its candidates on a link, wherever they are stored."""

from collections.abc import Sequence

from resight.appearance.cascade.encoding import Encoding
from resight.appearance.cascade.identifier import Identifier, build_identifier
from resight.appearance.cascade.model import Model
from resight.appearance.cascade.views import PairScore, compare_candidates
from resight.appearance.evidence import Evidence, explain
from resight.appearance.keypoints.weighing import with_keypoints
from resight.association.link_version import LinkVersion
from resight.imaging.crops import decode_crop

Crops = Sequence[bytes]  # a report's views


def identify(crop: bytes, model: Model) -> Identifier:
    return build_identifier(Encoding(decode_crop(crop)), model)


def encode_later(crops: Crops, model: Model) -> list[Encoding]:
    return [Encoding(model.correct(decode_crop(crop))) for crop in crops]


def score_candidates(
    rules: LinkVersion,
    identifiers: Sequence[Sequence[Identifier]],
    earlier: Sequence[Crops],
    later: Crops,
    encodings: Sequence[Encoding],
) -> list[PairScore]:
    """Only descriptors need the candidates' crops, and they pass over one whose crops are not all there."""
    verdicts = compare_candidates(identifiers, encodings, rules.model)
    if not rules.descriptors:
        return verdicts
    return [
        with_keypoints(verdict, rules.descriptors, crops, later) if len(crops) == len(views) else verdict
        for verdict, views, crops in zip(verdicts, identifiers, earlier, strict=True)
    ]


def evidence_for(rules: LinkVersion, earlier: Crops, later: Crops) -> Evidence:
    """Scoring is exact, so the evidence is worked out when it is asked for, and never stored."""
    model, identifiers = rules.model, [identify(crop, rules.model) for crop in earlier]
    (verdict,) = score_candidates(rules, [identifiers], [earlier], later, encode_later(later, model))
    evidence, (height, width) = (
        explain(verdict, model.id),
        decode_crop(later[verdict.best_views[1]]).shape[:2],
    )
    for patch in evidence.patches:
        left, top, across, down = (
            round(side, 3) for side in model.uncorrected_box(patch.later_box, width / height)
        )
        patch.later_box = left, top, across, down
    return evidence
