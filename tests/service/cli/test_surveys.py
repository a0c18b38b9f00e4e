"""`match`, `discover`, `check` and `preview` on recordings."""

import signal
import tomllib
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import pytest

from resight.appearance.cascade.model import load_model
from resight.detection import preview
from resight.learning.self_training.train import SelfTrainingResult
from resight.simulation.road import record_road
from resight.video.files import VideoFile
from resight_service.cli import survey
from tests.support.drawn import one_car
from tests.support.running import eventually, live_processes, read_csv, refusal, resight, running
from tests.support.samples import START, crop
from tests.support.videos import film

pytestmark = pytest.mark.slow


def copy_site_file(road, folder, replacements):
    """Copy the road's site file into a folder, replacing the first occurrence of each given text."""
    text = road.site_file.read_text().replace('source = "', f'source = "{road.site_file.parent}/')
    for old, new in replacements.items():
        assert old in text
        text = text.replace(old, new, 1)
    (folder / "site.toml").write_text(text)
    return folder / "site.toml"


def matched(rows):
    return [row for row in rows if row["status"] == "matched"]


@pytest.mark.thorough
def test_match_goes_on_after_an_interruption_and_detects_only_what_changed(road, tmp_path):
    command = ("match", "--config", copy_site_file(road, tmp_path, {}), "--out", tmp_path / "out.csv")
    sample = tmp_path / "sample"
    with running(*command) as first:
        eventually(lambda: list(tmp_path.glob("resight-cache/*.json")))
        workers = set(first.children())
        first.process.send_signal(signal.SIGKILL)
        eventually(lambda: not workers & set(live_processes()), 30)
    assert "of 3 segments of video were detected before" in resight(*command, "--sample", sample).stderr
    (sample / "answers.csv").write_text("item,answer\n1,none\n")
    before = read_csv(tmp_path / "out.csv")

    copy_site_file(road, tmp_path, {"[4.0, 20.0]": "[1, 2]"})
    result = resight(*command, "--judged", sample)
    assert "Detecting" not in result.stderr
    assert "Link 'cam1' to 'cam2' has other matches" in result.stderr
    assert "Link 'cam2' to 'cam3': precision unknown" in result.stdout
    after = read_csv(tmp_path / "out.csv")
    assert [row["id"] for row in after] == [row["id"] for row in before]
    assert {row["camera"] for row in matched(before)} == {"cam2", "cam3"}
    assert {row["camera"] for row in matched(after)} == {"cam3"}

    copy_site_file(road, tmp_path, {'id = "cam2"': 'id = "cam2"\nmirror = true'})
    assert "2 of 3 segments" in resight(*command).stderr


@pytest.mark.thorough
def test_a_survey_gets_its_tables_and_a_plot(road, tmp_path):
    tables = ("--tables", tmp_path / "tables", "--time-zone", "Asia/Kolkata")
    resight("match", "--config", road.site_file, "--out", tmp_path / "out.csv", *tables, "--interval-s", 60)
    rows = read_csv(tmp_path / "out.csv")
    times = read_csv(tmp_path / "tables/travel-times.csv")
    flows = read_csv(tmp_path / "tables/origin-destination.csv")
    volumes = read_csv(tmp_path / "tables/volumes.csv")
    journeys = read_csv(tmp_path / "tables/journeys.csv")
    matches = matched(rows)
    first_link_times_s = [float(row["travel_time_s"]) for row in matches if row["camera"] == "cam2"]
    assert times[0]["start"] == "2026-01-05 13:30:00+05:30"
    assert int(times[0]["count"]) == len(first_link_times_s)
    assert float(times[0]["median_s"]) == pytest.approx(np.median(first_link_times_s), abs=0.01)
    assert sum(int(row["count"]) for row in volumes) == len(rows)
    assert sum(int(row["count"]) for row in flows) == len(rows) - len(matches)
    assert sum(row["step"] != "1" for row in journeys) == len(matches)
    assert cv2.imread(str(tmp_path / "tables/travel-times.png")).std() > 10

    # The survey lasts under a minute, from 13:30 on a Monday in Kolkata.
    chosen = (
        "--since",
        "2026-01-04",
        "--until",
        "2026-01-07",
        "--weekdays",
        "mon-tue",
        "--hours",
        "13:30-13:31",
    )
    resight(
        "match", "--config", road.site_file, "--out", tmp_path / "out.csv", *tables, *chosen, "--class", "bus"
    )
    volumes = read_csv(tmp_path / "tables/volumes.csv")
    assert [(row["start"][:16], row["count"]) for row in volumes if row["camera"] == "cam1"] == [
        ("2026-01-05 13:30", "0"),
        ("2026-01-06 13:30", ""),
    ]
    assert "--tables" in refusal("match", "--config", road.site_file, "--out", tmp_path / "out.csv", *chosen)


def one_vehicle_each_second(vehicles, camera, time_s):
    image = np.full((240, 320, 3), 120, np.uint8)
    image[20:120, 20:120] = cv2.resize(crop(vehicles[int(time_s)], camera), (100, 100))
    return image


def test_given_tracks_come_out_as_ai_city_journeys(tmp_path):
    frame_rate = 10
    vehicles_by_camera = {"north": (1, 2, 3), "south": (3, 1, 5)}
    track_lines = []
    site_text = ""
    for number, (camera, vehicles) in enumerate(vehicles_by_camera.items(), 1):
        film(tmp_path / f"c00{number}.mp4", partial(one_vehicle_each_second, vehicles, camera), 0, 3)
        for frame in range(3 * frame_rate):
            track_id = 10 * number + frame // frame_rate
            track_lines.append(f"{number} {track_id} {frame + 1} 32 32 76 76 -1 -1")
        site_text += (
            f"[[cameras]]\nid = 'c00{number}'\nsource = 'c00{number}.mp4'\n"
            f"start = 2026-01-05T08:0{number}:00Z\ntracks = 'tracks.txt'\n"
        )
    site_text += "[[links]]\nfrom = 'c001'\nto = 'c002'\ntravel_time_s = [1, 99]"
    (tmp_path / "tracks.txt").write_text("\n".join(track_lines))
    (tmp_path / "site.toml").write_text(site_text)

    outputs = ("--out", tmp_path / "out.csv", "--ai-city", tmp_path / "ai.txt")
    resight("match", "--config", tmp_path / "site.toml", *outputs)
    assert len(read_csv(tmp_path / "out.csv")) == 6
    rows = [line.split() for line in (tmp_path / "ai.txt").read_text().splitlines()]
    assert len(rows) == 40
    assert rows[0][3:] == ["32", "32", "76", "76", "-1", "-1"]
    journeys = {}
    for camera, journey, frame, *_ in rows:
        second = (int(frame) - 1) // frame_rate
        journeys[camera, second] = journey
    assert journeys == {("1", 2): "1", ("2", 0): "1", ("1", 0): "2", ("2", 1): "2"}


def test_match_saves_a_model_that_self_training_accepts_and_decides_with_it(model, tmp_path, monkeypatch):
    road = record_road(tmp_path, START, duration_s=25, seed=2, cameras=2)
    # This model lowers every score, so its decisions can be told from the default model's.
    cohort_weights = model.cohort_weights.copy()
    cohort_weights[0] -= 3
    new_model = replace(model, cohort_weights=cohort_weights)
    result = SelfTrainingResult(
        model=new_model, same_pairs=60, held_out=30, current_figure=0.5, new_figure=0.9, reason="It won."
    )
    monkeypatch.setattr("resight.offline.learning.self_train", lambda data, scorer: result)
    monkeypatch.setattr("resight.common.pool.cores", lambda: 1)  # so every job runs in this process

    survey.match(road.site_file, tmp_path / "default.csv")
    survey.match(road.site_file, tmp_path / "learned.csv", learn=tmp_path / "models")
    assert load_model(tmp_path / "models/cam1-to-cam2.npz").id == new_model.id
    assert read_csv(tmp_path / "learned.csv") != read_csv(tmp_path / "default.csv")

    road.site_file.write_text(road.site_file.read_text() + "\nmodel = 'models/cam1-to-cam2.npz'\n")
    survey.match(road.site_file, tmp_path / "named.csv")
    assert read_csv(tmp_path / "learned.csv") == read_csv(tmp_path / "named.csv")


def test_check_passes_a_good_site_and_lists_all_that_is_wrong_with_a_bad_one(road, redis_url, tmp_path):
    printed = resight("check", "--config", road.site_file, "--redis-url", redis_url).stdout
    assert printed.count("384x288 at 12 frames a second") == 3
    assert "warning" not in printed

    mistakes = {"T08:": "T03:", "cam3.mp4": "gone.mp4", "length_m": "model = 'no.npz'\nlength_m"}
    bad_site = copy_site_file(road, tmp_path, mistakes)
    result = resight("check", "--config", bad_site, "--redis-url", f"unix://{tmp_path}/absent", check=False)
    assert result.returncode == 1
    problems = [line for line in result.stdout.splitlines() if line.startswith("problem")]
    causes = ("gone.mp4", "no.npz", "check their start times", "cannot use Redis")
    for problem, cause in zip(problems, causes, strict=True):
        assert cause in problem


@pytest.fixture
def one_camera(tmp_path):
    film(tmp_path / "a.mp4", one_car, 0, 8)
    shapes = "zone = [[0, 0], [320, 0], [320, 120], [0, 120]]\nline = [[160, 0], [160, 120]]"
    (tmp_path / "site.toml").write_text(
        f"[[cameras]]\nid = 'a'\nsource = 'a.mp4'\nstart = 2026-01-05T08:00:00Z\n{shapes}"
    )
    return tmp_path / "site.toml"


def test_preview_draws_the_zone_the_line_and_the_report(one_camera, tmp_path):
    printed = resight("preview", "--config", one_camera, "--out", tmp_path / "a.png").stdout
    assert printed.startswith("1 reports in 80")
    picture = cv2.imread(str(tmp_path / "a.png"))
    assert tuple(picture[300, 480]) == preview.LINE
    assert tuple(picture[183, 480]) == preview.REPORT
    inside_zone = picture[250:300, 100:]
    outside_zone = picture[400:450, 100:]
    assert outside_zone.mean() < inside_zone.mean() / 2
    resight("preview", "--config", one_camera, "--out", tmp_path / "b.mp4", "--skip", 3, "--seconds", 2)
    assert len(list(VideoFile(tmp_path / "b.mp4").frames())) == 20
    assert "no video 50 s after" in refusal(
        "preview", "--config", one_camera, "--out", tmp_path / "c.png", "--skip", 50
    )
    assert "did you mean 'a'" in refusal("preview", "--config", one_camera, "--camera", "A")


@pytest.mark.thorough
def test_recordings_alone_give_the_link_and_its_window(tmp_path):
    road = record_road(tmp_path, START, duration_s=65, seed=2, cameras=2)
    road.site_file.write_text(road.site_file.read_text().replace("travel_time_s", "# "))
    config = ("--config", road.site_file)
    logged = resight("match", *config, "--out", tmp_path / "out.csv", "--learn", tmp_path / "models").stderr
    assert "usually takes" in logged
    assert "Too little traffic" in logged
    assert len(matched(read_csv(tmp_path / "out.csv"))) >= 0.8 * road.trips

    camera_tables, _, _ = road.site_file.read_text().partition("[[links]]")
    road.site_file.write_text(camera_tables)
    suggested = resight("discover", *config, "--cache-dir", tmp_path / "resight-cache").stdout
    assert [(link["from"], link["to"]) for link in tomllib.loads(suggested)["links"]] == [("cam1", "cam2")]
