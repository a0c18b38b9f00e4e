"""A list of images, with the camera and perhaps the vehicle of each."""

import csv
import io
import re
from dataclasses import dataclass
from pathlib import Path

from resight.common.arrays import Image
from resight.common.errors import InputError
from resight.common.text_files import beside, read_text, suggest
from resight.imaging.crops import decode_crop, prepare_crop

DELIMITERS = ",;\t|"
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff")
_VERI_NAME = re.compile(r"([^_]+)_(c\d+)", re.IGNORECASE)


@dataclass(frozen=True)
class Row:
    line: int  # 0 in a folder
    image: str
    camera: str
    vehicle: str = ""
    vehicle_class: str = ""


@dataclass(frozen=True)
class Manifest:
    path: Path
    rows: list[Row]

    def seen_by(self, camera: str) -> list[Row]:
        """A camera's rows. Letter case is ignored, as spreadsheets change it."""
        rows = [row for row in self.rows if row.camera.casefold() == camera.casefold()]
        if not rows:
            known = {row.camera for row in self.rows}
            raise InputError(f"{self.path} has no camera {camera!r}; {suggest(camera, known)}")
        return rows

    def load(self, row: Row) -> Image:
        """The row's image, just as the service would store and read it."""
        file = beside(self.path, row.image) if row.line else self.path / row.image
        try:
            return decode_crop(prepare_crop(file.read_bytes()))
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            place = f"{self.path}, line {row.line}, {row.image!r}" if row.line else file
            raise InputError(f"{place}: {cause}") from error


def read_manifest(path: Path, *, labelled: bool = False) -> Manifest:
    """Read a manifest, or a folder of named images. Vehicles and classes are read only if `labelled`."""
    if path.is_dir():
        return _list_folder(path, labelled)
    required = ["image", "camera", "vehicle"] if labelled else ["image", "camera"]
    header, records = _find_table(path, required)
    rows = []
    for line, cells in records:
        if not any(cells) or [cell.lower() for cell in cells] == header:
            continue
        values = dict(zip(header, cells, strict=False))
        if missing := [column for column in required if not values.get(column)]:
            raise InputError(f"{path}, line {line}: no value for {missing[0]!r}")
        labels = (values["vehicle"].casefold(), values.get("class", "").casefold()) if labelled else ()
        rows.append(Row(line, values["image"], values["camera"], *labels))
    return Manifest(path, rows)


def _list_folder(folder: Path, labelled: bool) -> Manifest:
    rows = []
    for file in sorted(folder.rglob("*")):
        if file.suffix.lower() in IMAGE_SUFFIXES and not file.name.startswith("."):
            if not (named := _VERI_NAME.match(file.stem)):
                raise InputError(f"{file} is not named VEHICLE_CAMERA_..., as in 0002_c002_00030600_0.jpg")
            rows.append(
                Row(0, file.relative_to(folder).as_posix(), named[2], named[1].casefold() if labelled else "")
            )
    if not rows:
        raise InputError(f"the folder {folder} holds no images")
    return Manifest(folder, rows)


def _find_table(path: Path, required: list[str]) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header and the numbered records under it. The header itself shows the delimiter."""
    text = read_text(path, "manifest")
    for delimiter in DELIMITERS:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            records = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        except csv.Error as error:
            raise InputError(f"{path}, line {reader.line_num}: {error}") from error
        for position, (line, cells) in enumerate(records):
            header = [cell.lower() for cell in cells]
            if set(required) <= set(header):
                if twice := [column for column in required if header.count(column) > 1]:
                    raise InputError(f"{path}, line {line}: the column {twice[0]!r} stands twice")
                return header, records[position + 1 :]
    raise InputError(f"{path} has no header row with the columns {', '.join(required)}")
