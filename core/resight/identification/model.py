"""What training learned about a link, and its file: coefficients in a NumPy archive, never pixels."""

import hashlib
import io
import zipfile
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

import numpy as np

from resight.arrays import Floats, Integers
from resight.errors import InputError
from resight.identification.dependency import DIFFERENCES
from resight.identification.hyper_features import FACTORS, NAMES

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

    @cached_property
    def id(self) -> str:
        """A digest of the coefficients."""
        content = b"".join(getattr(self, field.name).tobytes() for field in fields(self))
        return hashlib.sha256(content).hexdigest()[:12]

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            arrays = {field.name: getattr(self, field.name) for field in fields(self)}
            np.savez(file, format_version=FORMAT_VERSION, **arrays)


def load_model(path: Path | None = None) -> Model:
    """Read a model file, or the default model."""
    path = path or DEFAULT_PATH
    try:
        content = io.BytesIO(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read the model {path}: {error.strerror}") from error
    try:
        with np.load(content, allow_pickle=False) as archive:
            arrays = dict(archive)
        version = int(arrays.pop("format_version"))
    except (ValueError, TypeError, KeyError, EOFError, OSError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a resight model") from error
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path} is a model of format version {version}, but this resight reads {FORMAT_VERSION}: "
            "upgrade resight, or train the model again"
        )
    if not _sound(arrays):
        raise InputError(
            f"the model {path} is damaged: its coefficients are missing, misshapen or not finite"
        )
    return Model(**arrays)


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
    }
    return (
        {name: array.shape for name, array in arrays.items()} == shapes
        and all(array.dtype.kind in "if" and np.isfinite(array).all() for array in arrays.values())
        and terms.dtype.kind == "i"
        and bool(((terms >= 0) & (terms < FACTORS)).all())
    )
