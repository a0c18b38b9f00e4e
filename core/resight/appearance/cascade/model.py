"""A link's trained model, and its file: a NumPy archive of coefficients, which holds no pixels.

The names of the fields are the archive's keys, and their order goes into the model's id.
"""

import hashlib
import io
import zipfile
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from resight.appearance.cascade.camera_transfer import NO_TRANSFER, CameraTransfer, RelativeBox
from resight.appearance.cascade.dependency import DIFFERENCES
from resight.appearance.cascade.hyper_features import HYPER_FEATURES
from resight.appearance.cascade.monomials import FACTOR_COUNT, FACTORS_PER_TERM
from resight.common.arrays import Floats, Image, Integers
from resight.common.errors import InputError

FORMAT_VERSION = 1
DEPTH = 16  # patches in a cascade
COMMON_DEPTH = 2  # patches that every pair is given, so that a cohort's scores can be compared
DEFAULT_PATH = Path(__file__).with_name("default-model.npz")
# What is measured of a pair before any patch is searched for. Each is the logarithm of a distance.
WHOLE_CROP_FEATURES = ("alignment", "colour_layout", "colour_histogram")

_ID_LENGTH = 12


@dataclass(frozen=True, eq=False)
class PatchModel:
    """The part of a model that builds identifiers: it predicts how well a patch tells vehicles apart."""

    distortion: Floats  # the linear part of the link's typical warp
    feature_scaling: Floats  # two rows: each hyper-feature's mean, and its standard deviation
    terms: Integers  # the monomials that LARS chose
    same: Floats  # the gamma GLM of same pairs: a row for each term, with columns log mean and log shape
    different: Floats  # the gamma GLM of different pairs
    dependency: Floats  # the weight of each of DIFFERENCES in the logit of Kibble's correlation

    def standardize(self, hyper_features: Floats) -> Floats:
        means = self.feature_scaling[0]
        deviations = self.feature_scaling[1]
        standardized: Floats = (hyper_features - means) / deviations
        return standardized


@dataclass(frozen=True, eq=False)
class Model(PatchModel):
    """All that training learned about a link: the patch model, and how to turn matches into a score."""

    weights: Floats  # a row for each depth: a constant, WHOLE_CROP_FEATURES, and the patches' sum
    thresholds: Floats  # a row for each depth: reject below, accept above
    cohort_prior: Floats  # the mean and spread that a cohort is expected to have
    # A constant, the score, and then the mean and spread of the later and of the earlier report's cohort.
    cohort_weights: Floats
    change: CameraTransfer = NO_TRANSFER

    @cached_property
    def id(self) -> str:
        """A digest of the coefficients."""
        content = b"".join(array.tobytes() for array in self._arrays().values())
        return hashlib.sha256(content).hexdigest()[:_ID_LENGTH]

    @property
    def transfer(self) -> CameraTransfer | None:
        """The camera transfer, or None if it leaves crops as they are."""
        return None if self.change.is_identity else self.change

    def correct(self, crop: Image) -> Image:
        """Return a later crop as the earlier camera would have seen it. Encode the result, not the crop."""
        return self.change.correct(crop)

    def uncorrected_box(self, box: RelativeBox, aspect: float | None = None) -> RelativeBox:
        """Return where a box of a corrected crop lies in the stored crop.

        `aspect` is the stored crop's width over its height. Without it, the link's usual one is assumed.
        """
        return self.change.uncorrected_box(box, aspect)

    def to_bytes(self) -> bytes:
        content = io.BytesIO()
        np.savez(content, format_version=FORMAT_VERSION, **self._arrays())
        return content.getvalue()

    def save(self, path: Path) -> None:
        path.write_bytes(self.to_bytes())

    def _arrays(self) -> dict[str, Any]:
        """Return the stored arrays by name. The camera transfer's arrays come last."""
        arrays = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "change"}
        return arrays | self.change.arrays()


def load_model(path: Path | None = None) -> Model:
    """Read a model file, or the default model."""
    path = path or DEFAULT_PATH
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read the model {path}: {error.strerror}") from error
    return model_from_bytes(content, str(path))


def model_from_bytes(content: bytes, name: str) -> Model:
    """Read the content of a model file. Error messages call it by `name`."""
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as archive:
            arrays = dict(archive)
        version = int(arrays.pop("format_version"))
    except (ValueError, TypeError, KeyError, EOFError, OSError, zipfile.BadZipFile) as error:
        raise InputError(f"{name} is not a resight model") from error
    if version != FORMAT_VERSION:
        raise InputError(
            f"{name} is a model of format version {version}, but this resight reads {FORMAT_VERSION}: "
            "upgrade resight, or train the model again"
        )
    if not _has_valid_shapes(arrays) or not _has_valid_values(arrays):
        raise InputError(
            f"the model {name} is damaged: its coefficients are missing, misshapen or not finite"
        )
    transfer_arrays = {key: arrays.pop(key) for key in NO_TRANSFER.arrays()}
    return Model(**arrays, change=CameraTransfer(**transfer_arrays))


def _has_valid_shapes(arrays: dict[str, Floats]) -> bool:
    """Return whether these are exactly the arrays of a model, each in its shape."""
    if "terms" not in arrays:
        return False
    term_count = arrays["terms"].size // FACTORS_PER_TERM
    expected_shapes = {
        "distortion": (2, 2),
        "feature_scaling": (2, len(HYPER_FEATURES)),
        "terms": (term_count, FACTORS_PER_TERM),
        "same": (term_count, 2),
        "different": (term_count, 2),
        "dependency": (len(DIFFERENCES),),
        "weights": (DEPTH + 1, len(WHOLE_CROP_FEATURES) + 2),
        "thresholds": (DEPTH + 1, 2),
        "cohort_prior": (2,),
        "cohort_weights": (6,),
    }
    transfer_shapes = {name: array.shape for name, array in NO_TRANSFER.arrays().items()}
    shapes = {name: array.shape for name, array in arrays.items()}
    return shapes == expected_shapes | transfer_shapes


def _has_valid_values(arrays: dict[str, Floats]) -> bool:
    for array in arrays.values():
        if array.dtype.kind not in ("i", "f") or not np.isfinite(array).all():
            return False
    # The kernels use the terms as indices, and check no bounds.
    terms = arrays["terms"]
    if terms.dtype.kind != "i" or (terms < 0).any() or (terms >= FACTOR_COUNT).any():
        return False
    return bool(arrays["usual_aspect"][0] > 0)
