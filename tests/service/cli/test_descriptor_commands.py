import contextlib
import io
import json
import re

import cv2
import numpy as np
import pytest

from resight.appearance.keypoints.file import load_descriptors
from resight.common.errors import InputError
from resight.common.progress import silent
from resight.evaluation.keypoints import bench, study
from resight.evaluation.keypoints.classes import read_classes
from resight.learning.keypoints import infomax
from resight_service.cli.descriptors import app
from tests.support.samples import CAMERA_PAIR, write_manifest

pytestmark = pytest.mark.slow

METHODS = ["skica", "kica", "sica", "ica", "pca", "sift"]


def run(*arguments):
    """Return what a command prints. An older Click's `CliRunner` would mix the progress bars into that."""
    with contextlib.redirect_stdout(io.StringIO()) as printed, pytest.raises(SystemExit) as ending:
        app([str(argument) for argument in arguments])
    assert ending.value.code == 0
    return printed.getvalue()


def draw_class_image(class_name, height, random):
    """Draw four discs or four crosses, each a little out of its place."""
    image = np.full((height, 110, 3), (20, 60, 30), np.uint8)
    colour = (200, 220, 255)
    centres = np.array([[25, 25], [80, 25], [25, 65], [80, 65]]) + random.integers(-4, 5, (4, 2))
    for centre in centres.tolist():
        if class_name == "discs":
            cv2.circle(image, centre, 7, colour, cv2.FILLED)
        else:
            cv2.drawMarker(image, centre, colour, markerSize=22, thickness=3)
    return image


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Two classes of images in several sizes, among unusable files. The study is cut down, to be quick."""
    monkeypatch.setattr(bench, "TURNING", bench.TURNING._replace(side=80, keypoints=15))
    monkeypatch.setattr(bench, "UPRIGHT_SPANS", (6,))
    monkeypatch.setattr(study, "SPLITS", 1)
    monkeypatch.setattr(study, "OTHER_DIMENSIONS", (5,))
    monkeypatch.setattr(infomax, "STEPS", 20)
    random = np.random.default_rng(0)
    root = tmp_path / "classes"
    for name in ("crosses", "discs", "empty"):
        (root / name).mkdir(parents=True)
        (root / name / "notes.txt").write_text("not an image")
    for name in ("crosses", "discs"):
        for number in range(6):
            cv2.imwrite(str(root / name / f"{number}.png"), draw_class_image(name, 90 + 4 * number, random))
    cv2.imwrite(str(root / "discs/blank.png"), np.zeros((30, 30), np.uint8))
    (root / "discs/broken.jpg").write_bytes(b"broken")
    return root


def test_evaluate_reports_every_method_and_draws_its_plots(folder, tmp_path, caplog):
    figures = json.loads(run("evaluate", folder, "--json", "--plots", tmp_path / "plots"))
    assert list(figures["recognition_rate"]) == METHODS
    assert figures["classes"] == ["crosses", "discs"]
    assert all(0.7 <= rate <= 1 for rate in figures["recognition_rate"].values())
    assert list(figures["by_dimensions"]["skica"]) == ["5", "30"]
    assert "broken.jpg" in caplog.text
    for name in ("bases", "confusion", "dimensions"):
        assert cv2.imread(str(tmp_path / f"plots/{name}.png")).std() > 0


def first_skica_trial(classes):
    return study.run_study(bench.Bench(classes, "pooled", silent), (), silent)["skica"][0]


def test_evaluate_prints_a_table_and_chooses_nothing_by_test_images(folder):
    assert re.search(r"\| SKICA +\| \d+\.\d%", run("evaluate", folder, "--patches", "pooled"))
    classes = read_classes(folder)
    changed_images = list(classes.images)
    for index in classes.split(seed=0).test:
        changed_images[index] = changed_images[index].T
    first = first_skica_trial(classes)
    second = first_skica_trial(classes._replace(images=changed_images))
    assert first.setting == second.setting
    np.testing.assert_array_equal(first.descriptor.projection.weights, second.descriptor.projection.weights)


def test_match_draws_every_method(folder, tmp_path):
    images = folder / "crosses/0.png", folder / "discs/blank.png"
    lines = run("match", *images, "--train", folder, "--out", tmp_path / "matches.png").splitlines()
    assert [line.split(",")[0] for line in lines] == [f"{name.upper()}: 0 matches" for name in METHODS]


def test_trained_descriptors_load_and_match(tmp_path, model):
    out = tmp_path / "link.npz"
    printed = run("train", write_manifest(tmp_path, range(30)), *CAMERA_PAIR, "--out", out)
    assert load_descriptors(out, model).id in printed
    image = tmp_path / "0-north.png"
    printed = run("match", image, image, "--descriptors", out, "--out", tmp_path / "matches.png")
    assert re.match(r"link.npz: ([1-9]\d+) matches, of which \1 agree", printed)
    assert cv2.imread(str(tmp_path / "matches.png")).std() > 0


def test_mistakes_are_named(folder, tmp_path):
    for arguments, message in (
        (("evaluate", tmp_path / "missing"), "cannot read the folder"),
        (("evaluate", folder / "discs"), "needs two subfolders"),
        (("evaluate", folder, "--plots", folder / "discs/0.png"), "cannot make the folder"),
        (
            ("match", folder / "discs/0.png", folder / "discs/broken.jpg", "--out", tmp_path / "x"),
            "broken.jpg",
        ),
        (("train", write_manifest(tmp_path, range(3)), *CAMERA_PAIR, "--out", tmp_path / "x"), "too few"),
    ):
        with pytest.raises(InputError, match=message):
            run(*arguments)
    (folder / "discs/0.png").rename(folder / "empty/0.png")
    with pytest.raises(InputError, match=r"needs 3 readable images, and .*empty has 1"):
        run("evaluate", folder)
