"""Reading a manifest: a list of images, with the camera and perhaps the vehicle of each."""

import logging
import re
from collections import defaultdict
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path

from resight.common.arrays import Image
from resight.common.csv_files import read_rows
from resight.common.errors import InputError
from resight.common.text_files import relative_to_file, suggest
from resight.imaging.crops import decode_crop, prepare_crop

log = logging.getLogger(__name__)

_RARE_SHARE = 0.1  # of a compared camera's rows; a camera with fewer may be a slip of the hand
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff")
# How the VeRi data set names its files, as in 0002_c002_00030600_0.jpg.
_VERI_NAME = re.compile(r"(?P<vehicle>[^_]+)_(?P<camera>c\d+)", re.IGNORECASE)


@dataclass(frozen=True)
class ManifestRow:
    """One image in a manifest, with its camera and its labels."""

    line: int  # in the CSV file, or 0 if the manifest is a folder
    image: str
    camera: str
    vehicle: str = ""
    vehicle_class: str = ""


@dataclass(frozen=True)
class Manifest:
    """The rows of a CSV file, or of a folder of named images."""

    path: Path
    rows: list[ManifestRow]

    def seen_by(self, camera: str) -> list[ManifestRow]:
        """Return a camera's rows. Letter case is ignored, as spreadsheets change it."""
        rows = [row for row in self.rows if row.camera.casefold() == camera.casefold()]
        if not rows:
            known = {row.camera for row in self.rows}
            raise InputError(f"{self.path} has no camera {camera!r}; {suggest(camera, known)}")
        return rows

    def of_cameras(self, earlier: str, later: str) -> tuple[list[ManifestRow], list[ManifestRow]]:
        """Return two cameras' rows, and warn of any others whose camera may be one of these, mistyped."""
        rows = self.seen_by(earlier), self.seen_by(later)
        others = defaultdict(list)
        for row in self.rows:
            if row.camera.casefold() not in (earlier.casefold(), later.casefold()):
                others[row.camera].append(row)
        for camera, own_rows in others.items():
            is_rare = len(own_rows) <= max(1, _RARE_SHARE * min(map(len, rows)))
            if is_rare or _is_misspelling(camera, earlier) or _is_misspelling(camera, later):
                first = own_rows[0]
                log.warning(
                    "%s, %s: the camera %r is neither %r nor %r, so its rows are left out (%d in all)",
                    self.path,
                    f"line {first.line}" if first.line else first.image,
                    camera,
                    earlier,
                    later,
                    len(own_rows),
                )
        return rows

    def load(self, row: ManifestRow) -> Image:
        """Return the row's image, just as the service would store and read it."""
        file = relative_to_file(self.path, row.image) if row.line else self.path / row.image
        try:
            return decode_crop(prepare_crop(file.read_bytes()))
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            place = f"{self.path}, line {row.line}, {row.image!r}" if row.line else file
            raise InputError(f"{place}: {cause}") from error


def _is_misspelling(name: str, camera: str) -> bool:
    """Whether two names are nearly the same. Those that differ in a number, as c001 and c002, are not."""
    numbers, camera_numbers = (re.findall(r"[1-9]\d*", text) for text in (name, camera))
    return (
        numbers == camera_numbers and SequenceMatcher(None, name.casefold(), camera.casefold()).ratio() > 0.65
    )


def read_manifest(path: Path, *, labelled: bool = False) -> Manifest:
    """Read a manifest, or a folder of named images. Vehicles and classes are read only if `labelled`."""
    if path.is_dir():
        return _list_folder(path, labelled)
    return _read_csv(path, labelled)


def _list_folder(folder: Path, labelled: bool) -> Manifest:
    rows = []
    for file in sorted(folder.rglob("*")):
        if file.suffix.lower() not in IMAGE_SUFFIXES or file.name.startswith("."):
            continue
        name_parts = _VERI_NAME.match(file.stem)
        if not name_parts:
            raise InputError(f"{file} is not named VEHICLE_CAMERA_..., as in 0002_c002_00030600_0.jpg")
        row = ManifestRow(
            line=0,
            image=file.relative_to(folder).as_posix(),
            camera=name_parts["camera"],
            vehicle=name_parts["vehicle"].casefold() if labelled else "",
        )
        rows.append(row)
    if not rows:
        raise InputError(f"the folder {folder} holds no images")
    return Manifest(folder, rows)


def _read_csv(path: Path, labelled: bool) -> Manifest:
    required = ["image", "camera", "vehicle"] if labelled else ["image", "camera"]
    rows = []
    for line, values in read_rows(path, "manifest", required):
        for column in required:
            if not values.get(column):
                raise InputError(f"{path}, line {line}: no value for {column!r}")
        row = ManifestRow(
            line=line,
            image=values["image"],
            camera=values["camera"],
            vehicle=values["vehicle"].casefold() if labelled else "",
            vehicle_class=values.get("class", "").casefold() if labelled else "",
        )
        rows.append(row)
    return Manifest(path, rows)
