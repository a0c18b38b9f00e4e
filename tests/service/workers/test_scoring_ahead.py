"""A builder that scores ahead must spare the matcher the cascade, and change no pair."""

from dataclasses import replace
from unittest.mock import patch

import pytest

from resight.appearance.cascade.cue import CascadeCue
from resight.imaging.crops import encode_crop
from resight.links.scoring import score_link
from resight_service.workers import builder
from resight_service.workers.builder import Builder
from resight_service.workers.matcher import Matcher
from tests.support.running import accept
from tests.support.samples import crop, report

LINK = ("north", "south")
EARLIER = [report(vehicle, "north", 5 * vehicle) for vehicle in range(4)]
LATER = [report(vehicle, "south", 5 * vehicle + 40) for vehicle in range(3)]


@pytest.fixture(autouse=True)
def matchers_are_behind(monkeypatch):
    monkeypatch.setattr(builder, "MATCHERS_BEHIND", 0)


def build(store, *batches):
    worker = Builder(store)
    for batch in batches:
        accept(store, batch)
        worker.handle(store.to_build.take(100))


def cascades_run_by_matcher(store, earlier=EARLIER, later=LATER):
    """Check the stored pairs against the library's, and return how many the matcher gave the cascade."""
    matcher = Matcher(store)
    version = store.links.link_versions().timelines[LINK].at(later[0].time_us)
    with patch.object(CascadeCue, "compare", autospec=True, side_effect=CascadeCue.compare) as compare:
        matcher.handle(store.to_match.take(100))
    stored = store.ledger.incoming([report.id for report in later])
    expected = score_link(store.site.links_by_key[LINK], version, earlier, later)
    assert {pair for pairs in stored.values() for pair in pairs} == set(expected)
    return sum(len(call.args[2]) for call in compare.call_args_list)


@pytest.mark.parametrize(
    ("batches", "expected"),
    [([EARLIER, LATER], 0), ([LATER + EARLIER], 0), ([EARLIER[1:], LATER, EARLIER[:1]], len(LATER))],
    ids=["in order", "in one batch", "one candidate late"],
)
def test_the_matcher_scores_only_what_the_builder_could_not(batches, expected, store):
    build(store, *batches)
    assert cascades_run_by_matcher(store) == expected


def test_reports_with_several_views_are_scored_ahead(store):
    def with_second_view(one):
        return replace(one, crops=(*one.crops, encode_crop(crop(9, one.camera))))

    earlier = [with_second_view(one) for one in EARLIER]
    later = [with_second_view(one) for one in LATER]
    build(store, earlier, later)
    assert cascades_run_by_matcher(store, earlier, later) == 0


def test_scores_by_a_model_that_the_link_has_left_are_not_used(store, model):
    build(store, EARLIER, LATER)
    history = store.links.link_versions().histories[LINK]
    other_model = replace(model, weights=1.01 * model.weights)
    store.links.use_learned_model(store.site.links_by_key[LINK], other_model, None, history)
    assert cascades_run_by_matcher(store) == len(EARLIER) * len(LATER)
