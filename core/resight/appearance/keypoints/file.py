"""Reads and writes a link's descriptor file: a NumPy archive of the projection, with a JSON header."""

import hashlib
import io
import zipfile
import zlib
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict, NonNegativeFloat

from resight.appearance.cascade.model import Model
from resight.appearance.keypoints.description import LearnedDescriptor
from resight.appearance.keypoints.evidence import Calibration, LinkDescriptors
from resight.appearance.keypoints.keypoints import PATCH_SIDE, Sampling
from resight.appearance.keypoints.patches import PatchKind, patch_vectors
from resight.appearance.keypoints.projection import Projection
from resight.common.arrays import Floats
from resight.common.errors import InputError

FORMAT_VERSION = 1
ID_LENGTH = 12
MAX_SAMPLING_VALUE = 2000  # a file with a greater side, number of keypoints or span is taken to be damaged

# These fields of Projection are keys in the archive, and go into the file's id in this order.
ARRAY_NAMES = ("mean", "axes", "landmarks", "centre", "weights")

# What NumPy raises for a file that is not an archive of plain arrays, or that lacks the version.
NOT_AN_ARCHIVE = (ValueError, TypeError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)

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


def save_descriptors(descriptor: LearnedDescriptor, calibration: Calibration, path: Path) -> str:
    """Write the file, and return its id."""
    projection = descriptor.projection
    header = Header(
        sampling=encode_sampling(descriptor.sampling),
        kind=descriptor.kind,
        gamma=projection.gamma,
        calibration=encode_calibration(calibration),
    )
    arrays = {name: getattr(projection, name) for name in ARRAY_NAMES}
    with path.open("wb") as file:
        np.savez(file, **arrays, descriptors_version=FORMAT_VERSION, header=header.model_dump_json())
    return _content_id(header, arrays)


def load_descriptors(path: Path, model: Model | None = None) -> LinkDescriptors:
    """Read the file. If the link's model is given, refuse descriptors that were calibrated for another."""
    header, arrays = _parse_entries(_read_archive(path), path)
    calibration = decode_calibration(header.calibration)
    if model is not None and model.id != calibration.model_id:
        raise InputError(
            f"the descriptors {path} were trained for model {calibration.model_id}, "
            f"but the link's is {model.id}: train them again with that model"
        )
    descriptor = LearnedDescriptor(
        sampling=decode_sampling(header.sampling),
        kind=header.kind,
        projection=Projection(gamma=header.gamma, **arrays),
    )
    return LinkDescriptors(id=_content_id(header, arrays), descriptor=descriptor, calibration=calibration)


def _read_archive(path: Path) -> dict[str, Floats]:
    """Return the archive's entries by name, if it is a descriptor file of the present format version."""
    try:
        with np.load(io.BytesIO(path.read_bytes()), allow_pickle=False) as archive:
            version = int(archive["descriptors_version"])
            entries = dict(archive)
    except OSError as error:
        raise InputError(f"cannot read the descriptors {path}: {error.strerror or error}") from error
    except NOT_AN_ARCHIVE as error:
        raise InputError(f"{path} is not a resight descriptor file") from error
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path} holds descriptors of format version {version}, and this resight reads "
            f"{FORMAT_VERSION}: upgrade resight, or train them again"
        )
    return entries


def _parse_entries(entries: dict[str, Floats], path: Path) -> tuple[Header, dict[str, Floats]]:
    """Return the header and the projection's arrays, after checking that they can be used."""
    damaged = InputError(f"the descriptors {path} are damaged: values are missing, misshapen or out of range")
    try:
        header = Header.model_validate_json(str(entries["header"]))
        arrays = {name: entries[name] for name in ARRAY_NAMES}
    except (KeyError, ValueError) as error:
        raise damaged from error
    is_valid = (
        _shapes_agree(arrays, header.kind)
        and all(_holds_finite_floats(array) for array in arrays.values())
        and _is_in_range(decode_sampling(header.sampling))
    )
    if not is_valid:
        raise damaged
    return header, arrays


def _shapes_agree(arrays: dict[str, Floats], kind: PatchKind) -> bool:
    """Say whether each step of the projection takes what the step before it gives."""
    if arrays["landmarks"].ndim != 2 or arrays["weights"].ndim != 2:
        return False
    no_patches = np.zeros((0, PATCH_SIDE, PATCH_SIDE), np.uint8)
    vector_length = patch_vectors(no_patches, kind).shape[1]
    landmark_count, axis_count = arrays["landmarks"].shape
    input_count = landmark_count or axis_count  # a linear method has no landmarks
    feature_count = arrays["weights"].shape[1]
    expected_shapes = {
        "mean": (vector_length,),
        "axes": (vector_length, axis_count),
        "centre": (input_count,),
        "weights": (input_count, feature_count),
    }
    return all(arrays[name].shape == shape for name, shape in expected_shapes.items())


def _holds_finite_floats(array: Floats) -> bool:
    return array.dtype.kind == "f" and bool(np.isfinite(array).all())


def _is_in_range(sampling: Sampling) -> bool:
    return all(
        1 <= value <= MAX_SAMPLING_VALUE for value in (sampling.side, sampling.keypoints, sampling.span)
    )


def _content_id(header: Header, arrays: dict[str, Floats]) -> str:
    digest = hashlib.sha256(header.model_dump_json().encode())
    for name in ARRAY_NAMES:
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()[:ID_LENGTH]
