from dataclasses import replace

import numpy as np
import pytest

from resight.appearance.cascade.model import DEFAULT_PATH, load_model, model_from_bytes
from resight.common.errors import InputError
from tests.support.samples import crop


def test_a_model_is_the_same_after_saving_under_any_name(model, tmp_path):
    model.save(tmp_path / "link.model")
    assert load_model(tmp_path / "link.model").id == model.id


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format_version": 99}, "format version 99"),
        ({"weights": np.zeros(3)}, "damaged"),
        ({"cohort_prior": np.array([np.nan, 1])}, "damaged"),
        ({"warp": np.eye(2)}, "damaged"),
        ({"usual_aspect": np.zeros(1)}, "damaged"),
        ({"terms": np.array([{}])}, "not a resight model"),  # would need unpickling
    ],
)
def test_an_altered_model_is_refused_with_the_cause(changes, cause, tmp_path):
    with np.load(DEFAULT_PATH) as archive:
        arrays = dict(archive) | changes
    np.savez(tmp_path / "model.npz", **arrays)
    with pytest.raises(InputError, match=cause):
        load_model(tmp_path / "model.npz")


@pytest.mark.parametrize(
    "content", [b"", b"text", DEFAULT_PATH.read_bytes()[:900]], ids=["empty", "text", "cut"]
)
def test_another_kind_of_file_is_no_model(content, tmp_path):
    (tmp_path / "model.npz").write_bytes(content)
    with pytest.raises(InputError, match=r"model\.npz is not a resight model"):
        load_model(tmp_path / "model.npz")


def test_the_default_model_leaves_crops_and_boxes_alone(model):
    image = crop(1, "south")
    box = (0.1234, 0.2, 0.3, 0.4)
    assert model.correct(image) is image
    assert model.uncorrected_box(box) == box


def test_a_camera_transfer_survives_as_bytes(model):
    mirror = replace(model.change, warp=model.change.warp * (-1, 1))
    mirroring_model = replace(model, change=mirror)
    content = mirroring_model.to_bytes()

    restored = model_from_bytes(content, "the link's model")

    assert restored.id == mirroring_model.id
    assert restored.id != model.id
    assert restored.uncorrected_box((0.1, 0.2, 0.3, 0.4)) == pytest.approx((0.6, 0.2, 0.3, 0.4))
    with pytest.raises(InputError, match="the link's model is not a resight model"):
        model_from_bytes(content[:900], "the link's model")
