"""Giving a model what a live link would learn around it: the camera profiles, cue weights and shares.

A model is only ever used with these, so it is also searched for, trained and judged with them.
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from resight.appearance.cameras import PROFILE_CROPS
from resight.appearance.scorer import LinkScorer
from resight.appearance.weights import CueWeights
from resight.association.link_version import LinkVersion
from resight.learning.self_training.score_cache import ScoreCache
from resight.learning.self_training.unlabelled_reports import UnlabelledReport
from resight.learning.self_training.unlabelled_traffic import UnlabelledTraffic
from resight.links.calibrating import LOOK_ALIKE_SHARE, as_unlabelled, usual_times_s
from resight.links.learned import Calibration
from resight.links.mixture import CAUTIOUS_SHARE, fit_mixture
from resight.links.pair_table import PairTable

USUAL_QUANTILES = (0.05, 0.95)  # of the travel times, as `LinkVersion.usual_s` has them


class AdaptedLink(NamedTuple):
    """A link as it would be once it had learned from its traffic under one model."""

    version: LinkVersion
    cache: ScoreCache  # of the version's scorer
    continuing_share: float  # of the first camera's vehicles, those that reach the second


def adapt(scorer: LinkScorer, traffic: UnlabelledTraffic, pair_budget: int) -> AdaptedLink:
    """Measure the cameras under the scorer's model, and fit the rest to about `pair_budget` recent pairs."""
    cache = ScoreCache(with_profiles(scorer, traffic.earlier, traffic.later))
    return _fit(cache, traffic, pair_budget, ignored_cues=())


def adapt_to_find_pairs(scorer: LinkScorer, traffic: UnlabelledTraffic, pair_budget: int) -> AdaptedLink:
    """The same, but by the band cues alone if all cues together find no traffic.

    Under a wrong transfer, the cascade and the colour cue reject even true pairs. The fit then has none to
    learn that from. A live link has no such second try, so this is no way to judge a model.
    """
    link = adapt(scorer, traffic, pair_budget)
    if link.continuing_share >= LOOK_ALIKE_SHARE:
        return link
    return _fit(link.cache, traffic, pair_budget, ignored_cues=("cascade", "colour_difference"))


def _fit(
    cache: ScoreCache, traffic: UnlabelledTraffic, pair_budget: int, ignored_cues: Sequence[str]
) -> AdaptedLink:
    window_s = traffic.search_window_s
    pairs = cache.link_pairs(chain.from_iterable(traffic.latest_windows(pair_budget)))
    if not pairs:
        return AdaptedLink(LinkVersion(cache.scorer, window_s), cache, CAUTIOUS_SHARE)

    unlabelled = as_unlabelled(PairTable.of(list(pairs)), window_s, cache.scorer.model)
    for cue in ignored_cues:
        unlabelled.ratios[:, list(CueWeights.model_fields).index(cue)] = 0
    mixture = fit_mixture(unlabelled)
    cache = cache.with_weights(mixture.weights.model_copy(update=dict.fromkeys(ignored_cues, 0.0)))
    shares = Calibration(continuing_share=mixture.continuing_share, arriving_share=mixture.arriving_share)
    version = LinkVersion(
        scorer=cache.scorer,
        window_s=window_s,
        usual_s=usual_times_s(mixture),
        continuing_odds=shares.odds,
        free_share=shares.free_share,
    )
    return AdaptedLink(version, cache, mixture.continuing_share)


def with_profiles(
    scorer: LinkScorer, earlier: Sequence[UnlabelledReport], later: Sequence[UnlabelledReport]
) -> LinkScorer:
    """Return the scorer with its camera profiles brought up to date by reports that are in time order."""
    cameras = scorer.measure_cameras(_newest_crops(earlier), _newest_crops(later))
    return scorer.with_cameras(cameras)


def _newest_crops(reports: Sequence[UnlabelledReport]) -> list[bytes]:
    return [unlabelled.report.crops[0] for unlabelled in reports[-PROFILE_CROPS:]]
