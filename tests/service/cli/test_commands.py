import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import cv2
import pytest

from tests.support.running import read_csv, refusal, resight
from tests.support.samples import CAMERAS, crop

CAMERA_PAIR = ("--from", "north", "--to", "south")


def write_manifest(folder, vehicles):
    lines = ["image,camera,vehicle"]
    for vehicle, camera in ((vehicle, camera) for vehicle in vehicles for camera in CAMERAS):
        cv2.imwrite(str(folder / f"{vehicle}-{camera}.png"), crop(vehicle, camera))
        lines.append(f"{vehicle}-{camera}.png,{camera},{vehicle}")
    (folder / "list.csv").write_text("\n".join(lines))
    return folder / "list.csv"


def test_a_trained_model_tells_unseen_vehicles_apart(tmp_path):
    trained = resight(
        "train", write_manifest(tmp_path, range(30)), *CAMERA_PAIR, "--out", tmp_path / "link.npz"
    )
    assert "On 10 vehicles held back" in trained.stdout
    unseen = write_manifest(tmp_path, range(100, 110))
    resight("score", unseen, *CAMERA_PAIR, "--model", tmp_path / "link.npz", "--out", tmp_path / "scores.csv")
    rows = sorted(read_csv(tmp_path / "scores.csv"), key=lambda row: float(row["score"]))
    assert (len(rows), list(rows[0])) == (100, ["from_image", "to_image", "score", "patches"])
    best = {row["to_image"]: row["from_image"] for row in rows}
    assert sum(earlier[:3] == later[:3] for later, earlier in best.items()) >= 9


def test_evaluate_prints_every_variant_and_draws_its_plots(tmp_path):
    manifest, plots = write_manifest(tmp_path, range(60)), tmp_path / "plots"
    result = json.loads(resight("evaluate", manifest, *CAMERA_PAIR, "--json", "--plots", plots).stdout)
    assert (result["vehicles"], result["comparison"]["tested_on"]) == (60, 30)
    errors = {(row["method"], row["patches"]): row["eer"] for row in result["comparison"]["rows"]}
    assert len({method for method, _ in errors}) == 11
    assert errors["GLM, conditional information", 20] < errors["No hyper-features", 1]
    assert len(list(plots.glob("*.png"))) == 5
    few = resight("evaluate", write_manifest(tmp_path, range(4)), *CAMERA_PAIR, "--plots", plots)
    assert "| All classes" in few.stdout
    assert "No comparison" in few.stderr


def test_a_failed_run_says_why_and_spares_the_old_output(tmp_path):
    manifest, out = write_manifest(tmp_path, range(3)), tmp_path / "out"
    out.write_text("precious")
    assert "too few training pairs: 3 vehicles" in refusal("train", manifest, *CAMERA_PAIR, "--out", out)
    assert "did you mean 'south'" in refusal(
        "score", manifest, "--from", "north", "--to", "sout", "--out", out
    )
    assert "not a resight model" in refusal("score", manifest, *CAMERA_PAIR, "--model", out, "--out", out)
    assert "cannot write" in refusal("score", manifest, *CAMERA_PAIR, "--out", tmp_path / "absent/out")
    assert out.read_text() == "precious"
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("command", [("match", "--out"), ("serve", "--data-dir")])
def test_a_source_that_is_not_video_is_refused_before_anything_starts(command, tmp_path):
    (tmp_path / "site.toml").write_text(
        '[[cameras]]\nid = "a"\nsource = "site.toml"\nstart = 2026-01-05T08:00:00Z'
    )
    assert "site.toml is not a readable video" in refusal(
        *command, tmp_path / "out", "--config", tmp_path / "site.toml"
    )
    assert not (tmp_path / "out").exists()


def test_a_cameras_name_stays_text_in_the_csv_and_on_the_terminal(road, tmp_path):
    camera = road.site_file.read_text().split("\n\n")[0].replace('"cam1"', '"=1+1\\n[/bold]"')
    (tmp_path / "site.toml").write_text(camera.replace("cam1.mp4", str(road.site_file.with_name("cam1.mp4"))))
    result = resight("match", "--config", tmp_path / "site.toml", "--out", tmp_path / "out.csv")
    assert {row["camera"] for row in read_csv(tmp_path / "out.csv")} == {"'=1+1\n[/bold]"}
    assert "=1+1\\n[/bold]" in result.stderr


def test_the_demo_makes_matches_from_a_wheel_outside_the_checkout(tmp_path):
    root = Path(__file__).parents[3]
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=root, check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)
    # With -m, the working folder comes first on the import path.
    demo = [sys.executable, "-m", "resight_service", "demo", "--seconds", "35", "--port", "0", "--exit"]
    output = subprocess.check_output(demo, cwd=tmp_path, text=True, timeout=300)
    assert list(tmp_path.glob("resight/appearance/cascade/__pycache__/*.nbi")), (
        "the wheel's kernels were not the ones run"
    )
    matches, right, trips = map(
        int, re.search(r"(\d+) matches, (\d+) of them right, of (\d+)", output).groups()
    )
    assert output.count(" matched cam") >= matches
    assert right >= 0.8 * max(matches, trips) > 4
