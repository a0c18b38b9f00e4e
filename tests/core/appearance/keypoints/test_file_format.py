"""The descriptor file's header and id are pinned to what the first release gives."""

from pathlib import Path

import numpy as np

from resight.appearance.keypoints.evidence import Calibration
from resight.appearance.keypoints.file import load_descriptors, save_descriptors
from resight.appearance.keypoints.keypoints import Sampling

RELEASED_FILE = Path(__file__).parents[3] / "formats/version-1/descriptors.npz"
RELEASED_ID = "bd6e2cadad99"
RELEASED_HEADER = (
    '{"sampling":[112,120,8.0,false],"kind":"pooled","gamma":2.003174318801505,'
    '"calibration":["416d8ac27d9b",[-6.823845946210824,2.0],'
    "[4.030931717931583,1.2986049444739083,1.2910732091815253]]}"
)
SAMPLING = Sampling(side=112, keypoints=120, span=8, upright=False)
CALIBRATION = Calibration(
    model_id="416d8ac27d9b",
    undecided=(-6.823845946210824, 2.0),
    weights=(4.030931717931583, 1.2986049444739083, 1.2910732091815253),
)


def test_a_released_file_is_read_with_the_same_settings_and_id():
    loaded = load_descriptors(RELEASED_FILE)
    assert loaded.id == RELEASED_ID
    assert loaded.descriptor.sampling == SAMPLING
    assert loaded.calibration == CALIBRATION


def test_the_same_descriptors_are_written_with_the_released_header_and_id(tmp_path):
    descriptor = load_descriptors(RELEASED_FILE).descriptor._replace(sampling=SAMPLING)
    path = tmp_path / "descriptors.npz"
    assert save_descriptors(descriptor, CALIBRATION, path) == RELEASED_ID
    with np.load(path) as written, np.load(RELEASED_FILE) as released:
        assert str(written["header"]) == RELEASED_HEADER
        assert list(written) == list(released)
