import numpy as np
import pytest

from resight.appearance.cascade.model import DEFAULT_PATH
from resight.appearance.keypoints.file import load_descriptors, save_descriptors
from resight.common.errors import InputError


def test_the_file_keeps_the_descriptors_and_their_id(trained, tmp_path):
    descriptor, calibration = trained
    saved_id = save_descriptors(descriptor, calibration, tmp_path / "link.npz")
    loaded = load_descriptors(tmp_path / "link.npz")
    assert loaded.id == saved_id
    assert loaded.calibration == calibration
    patches = np.random.default_rng(0).integers(256, size=(3, 32, 32), dtype=np.uint8)
    np.testing.assert_allclose(
        loaded.descriptor.describe_patches(patches), descriptor.describe_patches(patches), atol=1e-5
    )


def test_descriptors_of_another_model_are_refused(trained, tmp_path, model):
    descriptor, calibration = trained
    save_descriptors(descriptor, calibration._replace(model_id="other"), tmp_path / "link.npz")
    with pytest.raises(InputError, match="trained for model other"):
        load_descriptors(tmp_path / "link.npz", model)


@pytest.mark.parametrize(
    ("changed_entries", "message"),
    [
        ({"descriptors_version": 2}, "format version 2"),
        ({"header": "{}"}, "damaged"),
        ({"weights": np.zeros((3, 30))}, "damaged"),
        ({"mean": np.full(256, np.nan)}, "damaged"),
        ({"mean": np.array([{}])}, "not a resight descriptor file"),
    ],
)
def test_a_changed_file_is_refused(descriptor_file, changed_entries, message):
    with np.load(descriptor_file) as archive:
        entries = dict(archive)
    entries.update(changed_entries)
    np.savez(descriptor_file, **entries)
    with pytest.raises(InputError, match=message):
        load_descriptors(descriptor_file)


def test_other_files_are_refused(descriptor_file):
    truncated = descriptor_file.read_bytes()[:5000]
    model_file = DEFAULT_PATH.read_bytes()
    for content in (b"", b"text", truncated, model_file):
        descriptor_file.write_bytes(content)
        with pytest.raises(InputError, match="not a resight descriptor file"):
            load_descriptors(descriptor_file)


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="cannot read"):
        load_descriptors(tmp_path / "missing.npz")
