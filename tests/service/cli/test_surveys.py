"""`match`, `check` and `preview` on recordings."""

import signal
import tomllib

import cv2
import numpy as np
import pytest

from resight.detection import preview
from resight.simulation.road import record_road
from resight.video.files import VideoFile
from tests.support.drawn import one_car
from tests.support.running import eventually, live_processes, read_csv, refusal, resight, running
from tests.support.samples import START, crop
from tests.support.videos import film


def copy_of(road, folder, *changes):
    text = road.site_file.read_text().replace('source = "', f'source = "{road.site_file.parent}/')
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in text
        text = text.replace(old, new, 1)
    (folder / "site.toml").write_text(text)
    return folder / "site.toml"


def test_match_goes_on_after_an_interruption_and_detects_only_what_changed(road, tmp_path):
    command = ("match", "--config", copy_of(road, tmp_path), "--out", tmp_path / "out.csv")
    with running(*command) as first:
        eventually(lambda: list(tmp_path.glob("resight-cache/*.json")))
        workers = set(first.children())
        first.process.send_signal(signal.SIGKILL)
        eventually(lambda: not workers & set(live_processes()), 30)
    assert "of 3 segments of video were detected before" in resight(*command).stderr
    before = read_csv(tmp_path / "out.csv")

    copy_of(road, tmp_path, "[4.0, 20.0]", "[1, 2]")
    assert "Detecting" not in resight(*command).stderr
    after = read_csv(tmp_path / "out.csv")
    assert [row["id"] for row in after] == [row["id"] for row in before]
    assert [{row["camera"] for row in rows if row["status"] == "matched"} for rows in (before, after)] == [
        {"cam2", "cam3"},
        {"cam3"},
    ]
    copy_of(road, tmp_path, 'id = "cam2"', 'id = "cam2"\nmirror = true')
    assert "2 of 3 segments" in resight(*command).stderr


def test_a_survey_gets_its_tables_and_a_plot(road, tmp_path):
    options = ("--tables", tmp_path / "tables", "--interval-s", 60, "--time-zone", "Asia/Kolkata")
    resight("match", "--config", road.site_file, "--out", tmp_path / "out.csv", *options)
    rows = read_csv(tmp_path / "out.csv")
    times, flows, volumes, journeys = (
        read_csv(tmp_path / f"tables/{name}.csv")
        for name in ("travel-times", "origin-destination", "volumes", "journeys")
    )
    first_link = [
        float(row["travel_time_s"]) for row in rows if row["camera"] == "cam2" and row["status"] == "matched"
    ]
    assert (times[0]["start"], int(times[0]["count"])) == ("2026-01-05 13:30:00+05:30", len(first_link))
    assert float(times[0]["median_s"]) == pytest.approx(np.median(first_link), abs=0.01)
    assert sum(int(row["count"]) for row in volumes) == len(rows)
    assert sum(int(row["count"]) for row in flows) == sum(row["status"] != "matched" for row in rows)
    assert sum(row["step"] != "1" for row in journeys) == sum(row["status"] == "matched" for row in rows)
    assert cv2.imread(str(tmp_path / "tables/travel-times.png")).std() > 10


def test_given_tracks_come_out_as_ai_city_journeys(tmp_path):
    lines, tables = [], []
    for number, (camera, order) in enumerate({"north": (1, 2, 3), "south": (3, 1, 5)}.items(), 1):

        def picture_at(t, camera=camera, order=order):
            image = np.full((240, 320, 3), 120, np.uint8)
            image[20:120, 20:120] = cv2.resize(crop(order[int(t)], camera), (100, 100))
            return image

        film(tmp_path / f"c00{number}.mp4", picture_at, 0, 3)
        lines += [
            f"{number} {10 * number + frame // 10} {frame + 1} 32 32 76 76 -1 -1" for frame in range(30)
        ]
        start = f"2026-01-05T08:0{number}:00Z"
        tables.append(
            f"[[cameras]]\nid = 'c00{number}'\nsource = 'c00{number}.mp4'\n"
            f"start = {start}\ntracks = 'tracks.txt'\n"
        )
    (tmp_path / "tracks.txt").write_text("\n".join(lines))
    (tmp_path / "site.toml").write_text(
        "".join(tables) + "[[links]]\nfrom = 'c001'\nto = 'c002'\ntravel_time_s = [1, 99]"
    )
    resight(
        "match",
        "--config",
        tmp_path / "site.toml",
        "--out",
        tmp_path / "out.csv",
        "--ai-city",
        tmp_path / "ai.txt",
    )
    rows = [line.split() for line in (tmp_path / "ai.txt").read_text().splitlines()]
    assert (len(read_csv(tmp_path / "out.csv")), len(rows), rows[0][3:]) == (
        6,
        40,
        ["32", "32", "76", "76", "-1", "-1"],
    )
    journeys = {(camera, (int(frame) - 1) // 10): journey for camera, journey, frame, *_ in rows}
    assert journeys == {("1", 2): "1", ("2", 0): "1", ("1", 0): "2", ("2", 1): "2"}


def test_check_passes_a_good_site_and_lists_all_that_is_wrong_with_a_bad_one(road, redis_url, tmp_path):
    good = resight("check", "--config", road.site_file, "--redis-url", redis_url).stdout
    assert (good.count("384x288 at 12 frames a second"), "warning" in good) == (3, False)
    bad = copy_of(
        road, tmp_path, "T08:", "T03:", "cam3.mp4", "gone.mp4", "length_m", "model = 'no.npz'\nlength_m"
    )
    result = resight("check", "--config", bad, "--redis-url", f"unix://{tmp_path}/absent", check=False)
    problems = [line for line in result.stdout.splitlines() if line.startswith("problem")]
    assert result.returncode == 1
    for line, cause in zip(
        problems, ("gone.mp4", "no.npz", "check their start times", "cannot use Redis"), strict=True
    ):
        assert cause in line


@pytest.fixture
def one_camera(tmp_path):
    film(tmp_path / "a.mp4", one_car, 0, 8)
    shapes = "zone = [[0, 0], [320, 0], [320, 120], [0, 120]]\nline = [[160, 0], [160, 120]]"
    (tmp_path / "site.toml").write_text(
        f"[[cameras]]\nid = 'a'\nsource = 'a.mp4'\nstart = 2026-01-05T08:00:00Z\n{shapes}"
    )
    return tmp_path / "site.toml"


def test_preview_draws_the_zone_the_line_and_the_report(one_camera, tmp_path):
    assert resight("preview", "--config", one_camera, "--out", tmp_path / "a.png").stdout.startswith(
        "1 reports in 80"
    )
    picture = cv2.imread(str(tmp_path / "a.png"))
    assert (tuple(picture[300, 480]), tuple(picture[183, 480])) == (preview.LINE, preview.REPORT)
    assert picture[400:450, 100:].mean() < picture[250:300, 100:].mean() / 2
    resight("preview", "--config", one_camera, "--out", tmp_path / "b.mp4", "--skip", 3, "--seconds", 2)
    assert len(list(VideoFile(tmp_path / "b.mp4").frames())) == 20
    assert "no video 50 s after" in refusal(
        "preview", "--config", one_camera, "--out", tmp_path / "c.png", "--skip", 50
    )
    assert "did you mean 'a'" in refusal("preview", "--config", one_camera, "--camera", "A")


def test_recordings_alone_give_the_link_and_its_window(tmp_path):
    road = record_road(tmp_path, START, duration_s=65, seed=2, cameras=2)
    road.site_file.write_text(road.site_file.read_text().replace("travel_time_s", "# "))
    site, out = ("--config", road.site_file), ("--out", tmp_path / "out.csv")
    logged = resight("match", *site, *out, "--learn", tmp_path / "models").stderr
    assert ("usually takes" in logged, "Too little traffic" in logged) == (True, True)
    assert sum(row["status"] == "matched" for row in read_csv(tmp_path / "out.csv")) >= 0.8 * road.trips
    road.site_file.write_text(road.site_file.read_text().partition("[[links]]")[0])
    found = resight("discover", *site, "--cache-dir", tmp_path / "resight-cache").stdout
    assert [(one["from"], one["to"]) for one in tomllib.loads(found)["links"]] == [("cam1", "cam2")]
