"""A link's descriptor file: a NumPy archive of the projection, with the other settings in it as JSON."""

import hashlib
import io
import zipfile
import zlib
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict, NonNegativeFloat

from resight.appearance.cascade.model import Model
from resight.appearance.keypoints.description import Learned
from resight.appearance.keypoints.evidence import Calibration, LinkDescriptors
from resight.appearance.keypoints.keypoints import PATCH_SIDE, Sampling
from resight.appearance.keypoints.patches import PatchKind, patch_vectors
from resight.appearance.keypoints.projection import Projection
from resight.common.arrays import Floats
from resight.common.errors import InputError

FORMAT_VERSION = 1
ARRAYS = ("mean", "axes", "landmarks", "centre", "weights")
MAX_SAMPLING = 2000  # of a side, count or span

# Format version 1 stores these two records as JSON arrays, in the order that their encoders give.
StoredSampling = tuple[int, int, float, bool]
StoredCalibration = tuple[str, tuple[float, float], tuple[float, float, float]]


class Header(BaseModel):
    """The file's settings, as they are stored. Their JSON text goes into the file's id."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    sampling: StoredSampling
    kind: PatchKind
    gamma: NonNegativeFloat
    calibration: StoredCalibration


def encode_sampling(sampling: Sampling) -> StoredSampling:
    return (sampling.side, sampling.keypoints, sampling.span, sampling.upright)


def decode_sampling(stored: StoredSampling) -> Sampling:
    side, keypoints, span, upright = stored
    return Sampling(side=side, keypoints=keypoints, span=span, upright=upright)


def encode_calibration(calibration: Calibration) -> StoredCalibration:
    return (calibration.model_id, calibration.undecided, calibration.weights)


def decode_calibration(stored: StoredCalibration) -> Calibration:
    model_id, undecided, weights = stored
    return Calibration(model_id=model_id, undecided=undecided, weights=weights)


def save_descriptors(descriptor: Learned, calibration: Calibration, path: Path) -> str:
    """Write the file, and return its id."""
    projection = descriptor.projection
    header = Header(
        sampling=encode_sampling(descriptor.sampling),
        kind=descriptor.kind,
        gamma=projection.gamma,
        calibration=encode_calibration(calibration),
    )
    arrays = {name: getattr(projection, name) for name in ARRAYS}
    with path.open("wb") as file:
        np.savez(file, **arrays, descriptors_version=FORMAT_VERSION, header=header.model_dump_json())
    return _digest(header, arrays)


def load_descriptors(path: Path, model: Model | None = None) -> LinkDescriptors:
    """Read the file. Given the link's model, refuse descriptors that were calibrated beside another."""
    header, arrays = _read(path)
    calibration = decode_calibration(header.calibration)
    if model is not None and model.id != calibration.model_id:
        raise InputError(
            f"the descriptors {path} were trained for model {calibration.model_id}, "
            f"but the link's is {model.id}: train them again with that model"
        )
    descriptor = Learned(
        decode_sampling(header.sampling), header.kind, Projection(gamma=header.gamma, **arrays)
    )
    return LinkDescriptors(_digest(header, arrays), descriptor, calibration)


def _read(path: Path) -> tuple[Header, dict[str, Floats]]:
    try:
        with np.load(io.BytesIO(path.read_bytes()), allow_pickle=False) as archive:
            version, stored = int(archive["descriptors_version"]), dict(archive)
    except OSError as error:
        raise InputError(f"cannot read the descriptors {path}: {error.strerror or error}") from error
    except (ValueError, TypeError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is not a resight descriptor file") from error
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path} holds descriptors of format version {version}, and this resight reads "
            f"{FORMAT_VERSION}: upgrade resight, or train them again"
        )
    damaged = InputError(f"the descriptors {path} are damaged: values are missing, misshapen or out of range")
    try:
        header = Header.model_validate_json(str(stored["header"]))
        arrays = {name: stored[name] for name in ARRAYS}
    except (KeyError, ValueError) as error:
        raise damaged from error
    if not _sound(header, arrays):
        raise damaged
    return header, arrays


def _sound(header: Header, arrays: dict[str, Floats]) -> bool:
    if arrays["landmarks"].ndim != 2 or arrays["weights"].ndim != 2:
        return False
    length = patch_vectors(np.zeros((0, PATCH_SIDE, PATCH_SIDE), np.uint8), header.kind).shape[1]
    landmarks, axes = arrays["landmarks"].shape
    inputs = landmarks or axes
    shapes = [(length,), (length, axes), (landmarks, axes), (inputs,), (inputs, arrays["weights"].shape[1])]
    return (
        [arrays[name].shape for name in ARRAYS] == shapes
        and all(array.dtype.kind == "f" and np.isfinite(array).all() for array in arrays.values())
        and all(1 <= value <= MAX_SAMPLING for value in header.sampling[:3])
    )


def _digest(header: Header, arrays: dict[str, Floats]) -> str:
    content = header.model_dump_json().encode() + b"".join(arrays[name].tobytes() for name in ARRAYS)
    return hashlib.sha256(content).hexdigest()[:12]
