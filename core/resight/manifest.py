"""A CSV list of images, with the camera and perhaps the vehicle of each."""

import csv
import io
from dataclasses import dataclass
from pathlib import Path

from resight.arrays import Image
from resight.crops import decode_crop, prepare_crop
from resight.errors import InputError
from resight.text_files import beside, read_text, suggest

DELIMITERS = ",;\t|"


@dataclass(frozen=True)
class Row:
    line: int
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
        try:
            return decode_crop(prepare_crop(beside(self.path, row.image).read_bytes()))
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise InputError(f"{self.path}, line {row.line}, {row.image!r}: {cause}") from error


def read_manifest(path: Path, *, labelled: bool = False) -> Manifest:
    """Read a manifest. Vehicles and classes are read only if `labelled`."""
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
