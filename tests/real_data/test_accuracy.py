"""The product on real data, by the independent judges. These fail if accuracy falls."""

import json
import runpy
import shutil
import statistics
from itertools import islice

import pytest

from resight.video.files import VideoFile
from resight.video.writing import write_mp4
from tests.support.running import assert_serve_decides_as_match, judge, read_csv, resight, serving
from tests.support.videos import cut_losslessly


def test_highway_is_detected_and_matched_alike_by_match_and_serve(shared, tmp_path):
    clip = shared / "data/video/highway"
    assert_serve_decides_as_match(clip / "site.toml", tmp_path)
    result = judge(shared / "tools/score_video.py", clip / "truth.json", tmp_path / "matches.csv")
    assert result["f1"] >= 0.97
    assert result["match_precision"] >= 0.95
    assert result["match_recall"] >= 0.9

    cut_losslessly(clip / "video.mp4", tmp_path, [0, 868, 1537])  # each with a vehicle between the lines
    (tmp_path / "cut.toml").write_text((clip / "site.toml").read_text().replace("video.mp4", "part*.mkv"))
    resight("match", "--config", tmp_path / "cut.toml", "--out", tmp_path / "cut.csv")
    assert read_csv(tmp_path / "cut.csv") == read_csv(tmp_path / "matches.csv")


def test_highway_is_detected_at_five_frames_a_second(shared, tmp_path):
    clip = shared / "data/video/highway"
    write_mp4(tmp_path / "video.mp4", islice(VideoFile(clip / "video.mp4").frames(), 0, None, 5), 5)
    resight("match", "--config", shutil.copy(clip / "site.toml", tmp_path), "--out", tmp_path / "out.csv")
    assert judge(shared / "tools/score_video.py", clip / "truth.json", tmp_path / "out.csv")["f1"] >= 0.9


@pytest.mark.parametrize(
    ("name", "f1"), [("shaking", 0.94), ("exposure", 1), ("city-queue", 0.75), ("city-bend", 0.75)]
)
def test_vehicles_are_found_in_harder_scenes(name, f1, shared, tmp_path):
    clip = shared / "data/video" / name
    resight("match", "--config", clip / "site.toml", "--out", tmp_path / "out.csv")
    assert judge(shared / "tools/score_video.py", clip / "truth.json", tmp_path / "out.csv")["f1"] >= f1


def test_a_raw_avi_plays(shared):
    frames = list(VideoFile(shared / "data/video/unlabelled/tiny-raw.avi").frames())
    assert {frame.image.shape for frame in frames} == {(48, 48, 3)}


def true_median_s(shared, camera):
    """Of the traffic that the judge plans, with its default rounds and seed."""
    plan = runpy.run_path(shared / "tools/replay.py")["plan_traffic"]
    reports = {one.id: one for one in plan(shared / "data/vehicles/test.csv", "near", camera, 5, 0)}
    return statistics.median(
        one.seconds - reports[one.partner].seconds for one in reports.values() if one.partner
    )


@pytest.mark.parametrize(("camera", "precision", "recall"), [("far", 0.99, 0.97), ("altered", 0.98, 0.93)])
def test_gateway_traffic_is_matched_whether_or_not_one_gateway_lags(
    camera, precision, recall, shared, tmp_path
):
    results = []
    for late_s in (0, 300) if camera == "far" else (300,):
        with serving(shared / "tools/replay.toml", tmp_path / str(late_s)) as service, service.api() as api:
            options = ("--from", "near", "--to", camera, "--port", api.base_url.port, "--late", late_s)
            results.append(judge(shared / "tools/replay.py", shared / "data/vehicles/test.csv", *options))
            times = api.get("/v1/links/upstream/downstream/travel-times").json()
        assert times["summary"]["median_s"] == pytest.approx(true_median_s(shared, camera), rel=0.03)
        del results[-1]["reports_per_s"]
    assert results[1:] in ([], results[:1])
    assert results[0]["precision"] >= precision
    assert results[0]["recall"] >= recall
    assert (results[0]["pending"], results[0]["matched_twice"]) == (0, 0)


@pytest.mark.parametrize(("camera", "eer", "rank1"), [("far", 0.025, 0.975), ("altered", 0.025, 0.95)])
def test_the_default_model_ranks_real_vehicles(camera, eer, rank1, shared, tmp_path):
    manifest, cameras = shared / "data/vehicles/test.csv", ("--from", "near", "--to", camera)
    resight("score", manifest, *cameras, "--out", tmp_path / "scores.csv")
    result = judge(shared / "tools/score_pairs.py", manifest, tmp_path / "scores.csv", *cameras)
    assert result["eer"] <= eer
    assert result["rank1"] >= rank1
    assert result["mean_patches"] <= 6

    own = json.loads(
        resight("evaluate", manifest, *cameras, "--json", "--no-compare", "--plots", tmp_path).stdout
    )
    assert {name: own[name] for name in result if name != "pairs"} | {
        "pairs": result["pairs"]
    } == pytest.approx(result, abs=1e-3)
    assert own["rank1"] >= own["all_patches"]["rank1"] - 1.01 / own["vehicles"]
    assert own["eer"] <= own["all_patches"]["eer"] + 1.01 / own["vehicles"]
    assert own["traffic"]["right_at_90"] >= 0.97
