from dataclasses import replace

from resight.association.link_version import LinkVersion
from resight.common.progress import silent
from resight.links import candidates
from resight.links.scoring import score_link
from resight.offline.scoring import SurveyScores
from resight.site import Link
from tests.support.offline import cache_of_segments, segment_of
from tests.support.samples import report

LINK = Link.model_validate({"from": "north", "to": "south"})


def test_the_limit_on_candidates_applies_to_the_window_and_not_to_the_whole_bound(scorer, monkeypatch):
    monkeypatch.setattr(candidates, "MAX_CANDIDATES", 3)
    upstream = [report(vehicle, "north", 10 * vehicle) for vehicle in range(9)]
    later = report(2, "south", 85)
    whole_bound = LinkVersion(scorer, LINK.bound_s)
    learned = LinkVersion(scorer, (40, 90))
    segments = [segment_of("north", upstream), segment_of("south", [later])]
    scores = SurveyScores(segments, {LINK.key: whole_bound}, cache_of_segments())
    scores.score_ahead([LINK], silent, processes=1)

    without_crops = [replace(earlier, crops=()) for earlier in upstream]
    in_window = candidates.candidates_among(without_crops, LINK, learned, later)
    pairs = scores.pairs.pairs_of(LINK, learned, replace(later, crops=()), in_window)

    assert [pair.earlier for pair in pairs] == ["north-2", "north-3", "north-4"]
    assert pairs == list(score_link(LINK, learned, upstream, [later]))
