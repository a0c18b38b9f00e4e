"""What training learned about a link, and its file: coefficients in a NumPy archive, never pixels."""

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
from resight.appearance.cascade.hyper_features import FACTORS, NAMES
from resight.common.arrays import Floats, Image, Integers
from resight.common.errors import InputError

FORMAT_VERSION = 1
DEPTH = 16  # patches in a cascade
COMMON_DEPTH = 2  # patches that every pair is given, so that a cohort's scores can be compared
DEFAULT_PATH = Path(__file__).with_name("default-model.npz")


@dataclass(frozen=True, eq=False)
class PatchModel:
    """All that building an identifier takes."""

    distortion: Floats  # the linear part of the link's typical warp
    feature_scaling: Floats  # rows: each hyper-feature's mean and standard deviation
    terms: Integers  # the monomials that LARS chose
    same: Floats  # gamma GLM: one row for each term, columns log mean and log shape
    different: Floats
    dependency: Floats  # logit of Kibble's correlation, by DIFFERENCES

    def standardize(self, hyper_features: Floats) -> Floats:
        standardized: Floats = (hyper_features - self.feature_scaling[0]) / self.feature_scaling[1]
        return standardized


@dataclass(frozen=True, eq=False)
class Model(PatchModel):
    weights: Floats  # by depth: constant, alignment, colour layout, colour histogram, patches
    thresholds: Floats  # by depth: reject below, accept above
    cohort_prior: Floats  # the mean and spread that a cohort is expected to have
    cohort_weights: (
        Floats  # constant, score, then mean and spread of the later and the earlier report's cohort
    )
    change: CameraTransfer = NO_TRANSFER

    @cached_property
    def id(self) -> str:
        """A digest of the coefficients."""
        content = b"".join(array.tobytes() for array in self._arrays().values())
        return hashlib.sha256(content).hexdigest()[:12]

    def correct(self, crop: Image) -> Image:
        """A later crop as the earlier camera would have seen it. Encode this in its place."""
        return self.change.correct(crop)

    def uncorrected_box(self, box: RelativeBox, aspect: float | None = None) -> RelativeBox:
        """Where a box of a corrected crop lies in the stored one, whose width over height makes it exact."""
        return self.change.uncorrected_box(box, aspect)

    def to_bytes(self) -> bytes:
        content = io.BytesIO()
        np.savez(content, format_version=FORMAT_VERSION, **self._arrays())
        return content.getvalue()

    def save(self, path: Path) -> None:
        path.write_bytes(self.to_bytes())

    def _arrays(self) -> dict[str, Any]:
        own = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "change"}
        return own | self.change.arrays()


def load_model(path: Path | None = None) -> Model:
    """Read a model file, or the default model."""
    path = path or DEFAULT_PATH
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read the model {path}: {error.strerror}") from error
    return model_from_bytes(content, str(path))


def model_from_bytes(content: bytes, name: str) -> Model:
    """The name is what an error calls it."""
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
    if not _sound(arrays):
        raise InputError(
            f"the model {name} is damaged: its coefficients are missing, misshapen or not finite"
        )
    change = CameraTransfer(**{key: arrays.pop(key) for key in NO_TRANSFER.arrays()})
    return Model(**arrays, change=change)


def _sound(arrays: dict[str, Floats]) -> bool:
    terms = arrays.get("terms", np.zeros(0))
    count = terms.size // 3
    shapes = {
        "distortion": (2, 2),
        "feature_scaling": (2, len(NAMES)),
        "terms": (count, 3),
        "same": (count, 2),
        "different": (count, 2),
        "dependency": (len(DIFFERENCES),),
        "weights": (DEPTH + 1, 5),
        "thresholds": (DEPTH + 1, 2),
        "cohort_prior": (2,),
        "cohort_weights": (6,),
    } | {name: array.shape for name, array in NO_TRANSFER.arrays().items()}
    return (
        {name: array.shape for name, array in arrays.items()} == shapes
        and all(array.dtype.kind in "if" and np.isfinite(array).all() for array in arrays.values())
        and terms.dtype.kind == "i"
        and bool(((terms >= 0) & (terms < FACTORS)).all())
        and bool(arrays["usual_aspect"][0] > 0)
    )
