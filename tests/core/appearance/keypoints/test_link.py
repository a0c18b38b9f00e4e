import numpy as np
import pytest

from resight.appearance.cascade.cascade import BLANK_SCORE
from resight.appearance.cascade.model import DEFAULT_PATH
from resight.appearance.keypoints.evidence import MAX_CONTRIBUTION
from resight.appearance.keypoints.file import load_descriptors, save_descriptors
from resight.common.errors import InputError
from resight.datasets.labelled import LabelledVehicle
from resight.imaging.augmentation import misframe
from resight.learning.keypoints.train import halve, train_descriptors
from tests.support.samples import crop

BLANK = np.full((60, 80, 3), 90, np.uint8)


@pytest.fixture(scope="module")
def trained(model):
    vehicles = [LabelledVehicle([crop(number, "north")], [crop(number, "south")]) for number in range(28)]
    return train_descriptors([*vehicles, *[LabelledVehicle([BLANK], [BLANK])] * 2], model)


@pytest.fixture
def path(trained, tmp_path):
    save_descriptors(*trained, tmp_path / "link.npz")
    return tmp_path / "link.npz"


def test_a_turned_crop_gains_beside_its_own_vehicle_alone(path, model):
    link, random = load_descriptors(path, model), np.random.default_rng(0)
    crops = [crop(number, "north") for number in range(100, 106)]
    earlier = [link.describe(one) for one in crops]
    later = [link.describe(misframe(one, random, 20)) for one in crops]
    added = np.array([[link.weigh(one, other, 0).contribution for other in later] for one in earlier])
    assert added.argmax(axis=0).tolist() == list(range(6))
    assert np.diag(added).min() > 0 > np.median(added)
    assert np.abs(added).max() <= MAX_CONTRIBUTION


def test_evidence_is_repeatable_and_in_fractions_of_the_crops(path):
    whole = crop(100, "north")
    cut = whole[:, whole.shape[1] // 5 :]
    first, again = (
        link.weigh(link.describe(whole), link.describe(cut), 0)
        for link in (load_descriptors(path), load_descriptors(path))
    )
    assert first == again
    earlier, later = np.array([(one.earlier, one.later) for one in first.matches]).transpose(1, 0, 2)
    assert np.median(np.abs(later * (0.8, 1) + (0.2, 0) - earlier)) < 0.02


def test_no_keypoints_give_no_evidence(path):
    link = load_descriptors(path)
    blank, other = link.describe(BLANK), link.describe(crop(100, "north"))
    assert link.weigh(blank, other, 0) is link.weigh(other, blank, 0) is None


def test_only_middling_scores_are_undecided(path):
    assert list(map(load_descriptors(path).is_undecided, (BLANK_SCORE, 0, 30))) == [False, True, False]


def test_no_vehicle_both_fits_and_calibrates():
    fitting, held_out = halve(range(31))
    assert sorted(fitting + held_out) == list(range(31))


def test_blank_crops_cannot_be_trained_on(model):
    with pytest.raises(InputError, match="keypoints"):
        train_descriptors([LabelledVehicle([BLANK], [BLANK])] * 30, model)


def test_the_file_keeps_the_descriptors_and_their_id(trained, path):
    name, loaded = save_descriptors(*trained, path), load_descriptors(path)
    assert (loaded.id, loaded.calibration) == (name, trained[1])
    patches = np.random.default_rng(0).integers(256, size=(3, 32, 32), dtype=np.uint8)
    np.testing.assert_allclose(
        loaded.descriptor.patch_values(patches), trained[0].patch_values(patches), atol=1e-5
    )


def test_descriptors_of_another_model_are_refused(trained, path, model):
    save_descriptors(trained[0], trained[1]._replace(model_id="other"), path)
    with pytest.raises(InputError, match="trained for model other"):
        load_descriptors(path, model)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"descriptors_version": 2}, "format version 2"),
        ({"header": "{}"}, "damaged"),
        ({"weights": np.zeros((3, 30))}, "damaged"),
        ({"mean": np.full(256, np.nan)}, "damaged"),
        ({"mean": np.array([{}])}, "not a resight descriptor file"),
    ],
)
def test_a_changed_file_is_refused(path, change, message):
    with np.load(path) as archive:
        arrays = dict(archive)
    np.savez(path, **arrays | change)
    with pytest.raises(InputError, match=message):
        load_descriptors(path)


def test_other_files_are_refused(path):
    for content in (b"", b"text", path.read_bytes()[:5000], DEFAULT_PATH.read_bytes()):
        path.write_bytes(content)
        with pytest.raises(InputError, match="not a resight descriptor file"):
            load_descriptors(path)
    with pytest.raises(InputError, match="cannot read"):
        load_descriptors(path.with_name("missing.npz"))
