"""The reports of each segment of video, kept in a folder so that no video is detected twice."""

import hashlib
import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pydantic import ConfigDict, TypeAdapter, ValidationError

from resight.common.errors import InputError
from resight.common.reports import Report
from resight.detection.health.faults import Fault
from resight.detection.playback import Segment
from resight.networks.runtime import file_id
from resight.video.footage import Clip

# All the code that a report depends on. A change in any of it makes the cached reports stale.
DETECTOR_FOLDERS = ("common", "detection", "imaging", "networks", "site", "video")


class Detected(NamedTuple):
    """What detection has found in some video."""

    reports: list[Report]
    faults: list[Fault]


_DETECTED = TypeAdapter(Detected, config=ConfigDict(ser_json_bytes="base64", val_json_bytes="base64"))


class ReportCache:
    """A folder with one JSON file of reports, crops included, for each segment that has been detected."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def load(self, segment: Segment) -> list[Report] | None:
        detected = self.load_with_faults(segment)
        return detected.reports if detected else None

    def load_with_faults(self, segment: Segment) -> Detected | None:
        try:
            return _DETECTED.validate_json(self._path(segment).read_bytes())
        except (OSError, ValidationError):
            return None

    def save(self, segment: Segment, reports: list[Report], faults: Iterable[Fault] = ()) -> None:
        path = self._path(segment)
        draft = path.with_suffix(f".{os.getpid()}.part")
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft.write_bytes(_DETECTED.dump_json(Detected(reports, list(faults))))
            draft.replace(path)
        except OSError as error:
            raise InputError(f"cannot write to {self._folder}: {error.strerror}; set --cache-dir") from error

    def _path(self, segment: Segment) -> Path:
        """The file's name is a digest of all that the reports depend on, so a stale file is never found."""
        camera = segment.camera
        described = (
            _detector_digest(),
            camera.model_dump_json(exclude={"source", "tracks", "detector"}),
            camera.tracks and camera.tracks.stat().st_mtime_ns,
            camera.detector and file_id(camera.detector),
            (segment.from_us, segment.until_us, segment.recording.drawn_size),
            [_describe_clip(clip) for clip in segment.clips],
            _describe_clip(segment.recording.footage.clips[0]),  # which has the first view
        )
        return self._folder / f"{hashlib.sha256(repr(described).encode()).hexdigest()[:32]}.json"


def _describe_clip(clip: Clip) -> tuple[object, ...]:
    file, *placement_in_time = clip
    return file.path.name, file.size_bytes, file.modified_ns, *placement_in_time


@cache
def _detector_digest() -> str:
    root = Path(__file__).parents[1]
    sources = sorted(path for folder in DETECTOR_FOLDERS for path in (root / folder).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
