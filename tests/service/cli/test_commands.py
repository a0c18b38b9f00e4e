import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support.running import read_csv, refusal, resight
from tests.support.samples import CAMERA_PAIR, write_manifest

pytestmark = pytest.mark.slow


@pytest.mark.thorough
def test_a_trained_model_tells_unseen_vehicles_apart(tmp_path):
    trained = resight(
        "train", write_manifest(tmp_path, range(30)), *CAMERA_PAIR, "--out", tmp_path / "link.npz"
    )
    assert "On 10 vehicles held back" in trained.stdout
    unseen = write_manifest(tmp_path, range(100, 110))
    resight("score", unseen, *CAMERA_PAIR, "--model", tmp_path / "link.npz", "--out", tmp_path / "scores.csv")
    rows = sorted(read_csv(tmp_path / "scores.csv"), key=lambda row: float(row["score"]))
    assert len(rows) == 100
    assert list(rows[0]) == ["from_image", "to_image", "score", "patches"]
    best_match = {row["to_image"]: row["from_image"] for row in rows}  # the highest score is written last
    right = [later for later, earlier in best_match.items() if earlier == later.replace("south", "north")]
    assert len(right) >= 9


@pytest.mark.thorough
def test_evaluate_prints_every_variant_and_draws_its_plots(tmp_path):
    manifest = write_manifest(tmp_path, range(60))
    plots = tmp_path / "plots"
    result = json.loads(resight("evaluate", manifest, *CAMERA_PAIR, "--json", "--plots", plots).stdout)
    assert result["vehicles"] == 60
    assert result["comparison"]["tested_on"] == 30
    errors = {(row["method"], row["patches"]): row["eer"] for row in result["comparison"]["rows"]}
    assert len({method for method, _ in errors}) == 12
    assert errors["GLM, conditional information", 20] < errors["No hyper-features", 1]
    assert len(list(plots.glob("*.png"))) == 6
    few = resight("evaluate", write_manifest(tmp_path, range(4)), *CAMERA_PAIR, "--plots", plots)
    assert "| All classes" in few.stdout
    assert "No comparison" in few.stderr


def test_a_failed_run_says_why_and_spares_the_old_output(tmp_path):
    manifest = write_manifest(tmp_path, range(3))
    out = tmp_path / "out"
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
    camera_table = road.site_file.read_text().split("\n\n")[0]
    camera_table = camera_table.replace('"cam1"', '"=1+1\\n[/bold]"')  # a formula, a line break and markup
    camera_table = camera_table.replace("cam1.mp4", str(road.site_file.with_name("cam1.mp4")))
    (tmp_path / "site.toml").write_text(camera_table)
    result = resight("match", "--config", tmp_path / "site.toml", "--out", tmp_path / "out.csv")
    assert {row["camera"] for row in read_csv(tmp_path / "out.csv")} == {"'=1+1\n[/bold]"}
    assert "=1+1\\n[/bold]" in result.stderr


def test_the_version_is_the_packages():
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]
    assert resight("--version").stdout == f"resight {project['version']}\n"


def test_the_command_line_starts_without_numpy():
    """Otherwise `--help` is slow, and the limit on NumPy's threads comes too late."""
    check = "import sys, resight_service.cli; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "False\n"
