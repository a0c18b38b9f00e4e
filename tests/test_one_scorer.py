"""Every caller of the scorer must give a pair the same raw score, with any further cue's part in it."""

from contextlib import closing
from unittest.mock import patch

import pytest

import resight
from resight.appearance import all_pairs
from resight.appearance.cascade.cue import encoding_of
from resight.appearance.cue import CueScore
from resight.appearance.scorer import LinkScorer
from resight.appearance.signature import signature
from resight.common.progress import silent
from resight.evaluation import accuracy
from resight.imaging.crops import decode_crop
from resight.learning.self_training.score_cache import ScoreCache
from resight.learning.self_training.unlabelled_reports import UnlabelledReport
from resight.learning.self_training.unlabelled_traffic import CandidatePair
from resight.links import discovery, versions
from resight.offline.scoring import SurveyScores
from resight.search.ranking import search
from resight.site import read_site
from resight_service.cli import scoring
from resight_service.operations.evidence import find_evidence
from resight_service.storage import Store
from tests.support.offline import cache_of_segments, segment_of
from tests.support.running import accept, drain
from tests.support.samples import report

EARLIER = report(1, "north", 0)
LATER = report(1, "south", 40)


class BrightnessCue:
    """A further cue with templates: crops of unlike brightness count against a match."""

    name = "brightness"
    id = "brightness-1"

    def fits(self, model_id):
        return True

    def templates(self, report):
        return [bytes([round(decode_crop(crop).mean())]) for crop in report.crops]

    def compare(self, query, gallery, so_far):
        later = self.templates(query)[0][0]
        return [CueScore(-1 - abs(item.templates(self)[0][0] - later) / 255) for item in gallery]


@pytest.fixture
def scorer(model, monkeypatch):
    scorer = LinkScorer(model, [BrightnessCue()])
    monkeypatch.setattr(versions, "read_scorer", lambda *files: scorer)
    monkeypatch.setattr("resight.appearance.scorer.read_scorer", lambda *files: scorer)
    return scorer


@pytest.fixture
def manifest(tmp_path):
    """The pair comes first. A second vehicle is there because `evaluate` needs two."""
    lines = ["image,camera,vehicle"]
    for seen in (EARLIER, LATER, report(2, "north", 0), report(2, "south", 0)):
        (tmp_path / f"{seen.id}.jpg").write_bytes(seen.crops[0])
        lines.append(f"{seen.id}.jpg,{seen.camera},{seen.id[-1]}")
    (tmp_path / "list.csv").write_text("\n".join(lines))
    return tmp_path / "list.csv"


def by_the_matcher_and_its_evidence(site, redis_url):
    with closing(Store(redis_url, site)) as store:
        accept(store, [EARLIER, LATER])
        drain(store)
        (pair,) = store.ledger.incoming([LATER.id])[LATER.id]
        return pair.score, find_evidence(store.ledger, store.links, store.reports, LATER.id, EARLIER.id).score


def by_match(site):
    segments = [segment_of("north", [EARLIER]), segment_of("south", [LATER])]
    scores = SurveyScores(segments, versions.load_versions(site), cache_of_segments())
    scores.score_ahead(site.links, silent, processes=1)
    return scores.pairs_of(site.links[0], LATER, [EARLIER])[0].score


def by_discover(scorer):
    decided_pairs = []
    with patch.object(discovery, "decide", lambda pairs, _: decided_pairs.extend(pairs) or {}):
        discovery.links_from("north", {"north": [EARLIER], "south": [LATER]}, 600, scorer, lambda _: None)
    return decided_pairs[0].score


def by_score(manifest):
    with patch.object(all_pairs, "_normalize", wraps=all_pairs._normalize) as normalize:
        scoring.score(manifest, "north", "south", out=manifest.with_name("scores.csv"))
    return normalize.call_args.args[0][0, 0]


def by_evaluate(manifest, scorer):
    with patch.object(accuracy, "decide_traffic") as decide_traffic:
        resight.evaluate(manifest, from_camera="north", to_camera="south", scorer=scorer)
    return decide_traffic.call_args.args[0].raw[0, 0]


def by_self_training(scorer):
    pair = CandidatePair(UnlabelledReport(EARLIER, 1), UnlabelledReport(LATER, 2))
    return ScoreCache(scorer).scores([pair])[pair].score


def by_search(scorer):
    signatures = {LATER.id: signature(encoding_of(LATER.crops[0]))}
    (hit,) = search(EARLIER.crops[0], signatures, lambda _: {LATER.id: LATER.crops[0]}, scorer, limit=1)
    return hit.evidence.score


def test_every_caller_gives_a_pair_the_same_raw_score(scorer, site_file, redis_url, manifest):
    site = read_site(site_file)
    live, live_evidence = by_the_matcher_and_its_evidence(site, redis_url)
    exact = {
        "match": by_match(site),
        "discover": by_discover(scorer),
        "score": by_score(manifest),
        "evaluate": by_evaluate(manifest, scorer),
        "self-training": by_self_training(scorer),
    }
    rounded = {
        "evidence": live_evidence,
        "search": by_search(scorer),
        "compare": resight.compare(EARLIER.crops[0], LATER.crops[0], scorer=scorer).score,
    }
    assert exact == dict.fromkeys(exact, live)
    assert rounded == dict.fromkeys(rounded, round(live, 4))
    by_the_cascade_alone = resight.compare(EARLIER.crops[0], LATER.crops[0]).score
    assert -2 < live - by_the_cascade_alone < -1
