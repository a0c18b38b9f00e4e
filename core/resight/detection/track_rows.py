"""Reads the rows of a track file, by the columns that the site file, a header or the rows themselves show."""

import csv
import json
import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from resight.common.classes import is_person
from resight.common.errors import InputError
from resight.common.text_files import read_text
from resight.site.track_columns import AXES, EXAMPLE, FORMATS, Columns, find_columns, missing_columns

Box = tuple[float, float, float, float]  # left, top, right and bottom

_MAX_CLASS_LENGTH = 100
_MAX_COORDINATE = 1e9
_MAX_NUMBER = 2**53  # of a frame or a track; a float holds no larger one exactly
_MIN_HEADER_NAMES = 2  # that are known; a line with fewer is a title
_LEAST_DELIMITERS = 5  # between a frame, a track and a box
_SAMPLE_ROWS = 2000  # by which the order of the columns is judged
_STEADY = 0.8  # shares of the rows that carry a track on smoothly
_UNSTEADY = 0.3
_MIN_ROWS_TO_DOUBT = 30
_BOX = ("left", "top", "width", "height")
# Orders that are met, but that have no name. They are suggested, and never assumed.
_OTHER_ORDERS = (
    ("track", "frame", *_BOX),
    ("camera", "frame", "track", *_BOX),
    ("_", "frame", "track", *_BOX),
)
_NOTHING = ("", "none", "null", "nan", "na", "n/a", "<na>")
_NO = ("0", "0.0", "false", "no")
_YES = ("1", "1.0", "true", "yes")
_NOT_WORDS = frozenset(_NOTHING + _NO + _YES)
_SET_FORMAT = f"set track_format to one of {', '.join(map(repr, FORMATS))}, or to a list such as {EXAMPLE}"


class Row(NamedTuple):
    """One box of a track file."""

    line: int
    camera: str
    frame: int
    track: int | str | None  # None if the box belongs to no track
    box: Box
    confidence: float | None
    vehicle_class: str | None


class Rows(NamedTuple):
    """One camera's rows that belong to a track and are not flagged to be ignored. Frames count from 1."""

    rows: list[Row]
    box_is_assumed: bool  # whether nothing states that a box is its left, top, width and height
    warnings: list[str]


class _Line(NamedTuple):
    number: int
    cells: list[str]
    has_only_spaces: bool  # between its cells


def camera_number(camera: str) -> int | None:
    """Return the number that AI City gives a camera, such as 12 for c012."""
    numbers = re.findall(r"\d{1,100}", camera)
    return int(numbers[-1]) if numbers else None


def read_rows(
    path: Path, camera: str, class_names: Mapping[int, str], stated_columns: Sequence[str] | None
) -> Rows:
    """Read a track file. Tools number classes in their own ways, so only `class_names` make them classes."""
    header, lines = _split_lines(path)
    warnings: list[str] = []
    named = find_columns(header.cells) if header else {}
    obeys_header = not stated_columns and not missing_columns(named)
    if obeys_header:
        columns = _with_usual_extras(named)
    elif stated_columns:
        columns = find_columns(stated_columns)
        if not missing_columns(named) and _contradicts(named, columns):
            warnings.append(f"the header of {path.name} does not agree with track_format, which is obeyed")
    else:
        columns = _choose_columns(path, lines, warnings)
        if header:
            cause = f"the header names no column for {', '.join(missing_columns(named))}"
            if _contradicts(named, columns):
                raise InputError(f"{path}, line {header.number}: {cause}; {_SET_FORMAT}")
            warnings.append(f"{path.name}: {cause}, so the usual order is assumed; {_SET_FORMAT}")

    parser = _RowParser(columns, class_names, is_named=obeys_header or bool(stated_columns))
    rows = []
    for line in lines:
        try:
            rows.append(parser.parse(line))
        except ValueError as error:
            raise InputError(f"{path}, line {line.number}: {error}") from error
    if any(row.frame == 0 for row in rows) or stated_columns == FORMATS["kitti"]:
        rows = [row._replace(frame=row.frame + 1) for row in rows]
    is_of_one_camera = "camera" not in columns or (obeys_header and len({row.camera for row in rows}) == 1)
    if not is_of_one_camera:
        rows = _of_camera(path, rows, camera)
    rows = _without_ignored(_with_tracks(path, rows, warnings))
    if class_names and not any(row.vehicle_class for row in rows):
        raise InputError(f"{path} has none of the numbers of 'track_classes' in its column of classes")

    is_stated = bool(stated_columns) or (obeys_header and not _has_bare_x(header))
    return Rows(rows, not is_stated and "left" in columns and "width" in columns, warnings)


def _split_lines(path: Path) -> tuple[_Line | None, list[_Line]]:
    """Return the header, if there is one, and the lines of boxes. Titles and comments are passed over."""
    text = read_text(path, "tracks file")
    if re.match(r"\s*(\[\s*[\[{]|\{|<\?xml|<annotations)", text):
        raise InputError(f"{path} is JSON or XML: export the tracks as a table, such as MOTChallenge's")
    openings: list[_Line] = []
    lines: list[_Line] = []
    for number, raw_line in enumerate(text.splitlines(), 1):
        is_comment = raw_line.lstrip().startswith("#")
        line = _split(number, raw_line.lstrip("# "))
        if not any(line.cells):
            continue
        if not lines and (is_comment or not _holds_a_box(line.cells)):
            openings.append(line)
        elif not is_comment and all(line.cells != opening.cells for opening in openings[-1:]):
            lines.append(line)
    if not lines:
        raise InputError(f"{path} holds no track: give a line of numbers for each box")
    header = max(openings, key=lambda line: len(find_columns(line.cells)), default=None)
    is_header = header and len(find_columns(header.cells)) >= _MIN_HEADER_NAMES
    is_as_wide = header and sum(map(bool, header.cells)) >= len(lines[0].cells)
    is_prose = header and header.has_only_spaces and missing_columns(find_columns(header.cells))
    return header if (is_header or is_as_wide) and not is_prose else None, lines


def _split(number: int, text: str) -> _Line:
    # One that stands often enough to set a box's cells apart goes before one that only stands in a word.
    present = [character for character in ";\t|," if character in text.strip()]
    delimiter = max(present, key=lambda character: min(text.count(character), _LEAST_DELIMITERS), default=" ")
    if delimiter == " ":
        text = text.strip()
    try:
        cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        cells = [text]
    # Between tabs, a comma before three digits may as well set thousands apart.
    may_be_thousands = delimiter == "\t" and re.search(r",\d{3}\b", text)
    if delimiter in ";\t" and "." not in text and not may_be_thousands:
        cells = [cell.replace(",", ".") for cell in cells]
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return _Line(number, cells, has_only_spaces=delimiter == " ")


def _holds_a_box(cells: list[str]) -> bool:
    are_numbers = [_to_number(cell) is not None for cell in cells]
    is_mostly_numbers = len(cells) > _LEAST_DELIMITERS and 2 * sum(are_numbers) >= len(cells)
    return sum(are_numbers) > len(_BOX) or is_mostly_numbers or are_numbers[:2] == [True, True]


def _has_bare_x(header: _Line | None) -> bool:
    """Whether a header's box begins with an x, which some tools use for the centre."""
    if header is None:
        return False
    position = find_columns(header.cells).get("left")
    return position is not None and header.cells[position].lower() == "x"


def _with_usual_extras(named: Columns) -> Columns:
    """Under a header that begins as MOTChallenge's does, unknown names stand for its further columns."""
    usual = find_columns(FORMATS["mot"])
    if any(named.get(role) != usual[role] for role in ("frame", "track", *_BOX)):
        return named
    return {role: position for role, position in usual.items() if position not in named.values()} | named


def _contradicts(named: Columns, columns: Columns) -> bool:
    """Whether a header gives another role to a column that holds the frame, the track or the box."""
    essential = {"frame", "track", *AXES[0], *AXES[1]}
    roles = {position: role for role, position in columns.items() if role in essential}
    return any(roles.get(position, role) != role for role, position in named.items())


def _choose_columns(path: Path, lines: list[_Line], warnings: list[str]) -> Columns:
    """Find the format in which the boxes of a track follow each other. The separator only breaks a tie."""
    sample = lines[:_SAMPLE_ROWS]
    usual = FORMATS["ai_city" if lines[0].has_only_spaces else "mot"]
    if _steadiness(sample, usual) >= _UNSTEADY:
        return find_columns(usual)
    for order in (*FORMATS.values(), *_OTHER_ORDERS):
        share = _steadiness(sample, order)
        if share >= _STEADY and order in FORMATS.values():
            return find_columns(order)
        if share >= _STEADY and len(lines) >= _MIN_ROWS_TO_DOUBT:
            raise InputError(
                f"{path} has no header, and its columns are in neither MOTChallenge's nor AI City's order: "
                f"if this is their order, set track_format = {json.dumps(order)}"
            )
    if len(lines) >= _MIN_ROWS_TO_DOUBT:
        warnings.append(
            f"{path.name}: read as {', '.join(usual)}, few boxes carry a track on from its last box. "
            f"If the columns are in another order, {_SET_FORMAT}"
        )
    return find_columns(usual)


def _steadiness(lines: list[_Line], order: Sequence[str]) -> float:
    """Return the share of the rows, read in this order, that lie near their track's box of a frame before."""
    parser = _RowParser(find_columns(order), {}, is_named=True)
    rows = []
    for line in lines:
        with suppress(ValueError):
            rows.append(parser.parse(line))
    rows = [row for row in rows if row.track is not None]
    rows.sort(key=lambda row: (row.camera, str(row.track), row.frame))
    steady = 0
    for before, row in pairwise(rows):
        left, top, right, bottom = row.box
        is_next = (before.camera, before.track) == (row.camera, row.track) and before.frame < row.frame
        is_near = math.dist(before.box, row.box) < 2 * min(right - left, bottom - top)
        steady += is_next and is_near
    return steady / max(1, len(rows) - 1)


class _RowParser:
    """Turns a line's cells into a row. `is_named` says that the columns were stated, and not inferred."""

    def __init__(self, columns: Columns, class_names: Mapping[int, str], *, is_named: bool) -> None:
        self._columns = columns
        self._class_names = class_names
        self._is_named = is_named
        self._axes = [[role for role in axis if role in columns][:2] for axis in AXES]
        needed = sorted(["frame", "track", *self._axes[0], *self._axes[1]], key=columns.__getitem__)
        self._advice = f"give numbers for {', '.join(needed)}; if the columns are others, {_SET_FORMAT}"
        self._after_box = columns[needed[-1]] + 1

    def parse(self, line: _Line) -> Row:
        cells = {role: line.cells[at] for role, at in self._columns.items() if at < len(line.cells)}
        frame = self._number(cells, "frame")
        if all(cells.get(role, "?").lower() in _NOTHING for axis in self._axes for role in axis):
            return Row(
                line.number, cells.get("camera", ""), int(frame), None, (0, 0, 0, 0), None, None
            )  # lost
        left, right = self._edges(cells, AXES[0], self._axes[0])
        top, bottom = self._edges(cells, AXES[1], self._axes[1])
        if not frame.is_integer() or frame < 0:
            raise ValueError(f"the frame {frame:g} is not a whole number from 0 up; {_SET_FORMAT}")
        is_flagged = cells.get("ignored", "").lower() in _YES or cells.get("confirmed", "").lower() in _NO
        return Row(
            line=line.number,
            camera=cells.get("camera", ""),
            frame=int(frame),
            track=None if is_flagged else self._track(cells.get("track", "")),
            box=(left, top, right, bottom),
            confidence=_to_number(cells.get("confidence", "")),
            vehicle_class=self._class(cells, line),
        )

    def _number(self, cells: dict[str, str], role: str) -> float:
        number = _to_number(cells.get(role, ""))
        if number is None or not abs(number) < (_MAX_NUMBER if role == "frame" else _MAX_COORDINATE):
            raise ValueError(self._advice)
        return number

    def _edges(self, cells: dict[str, str], axis: Sequence[str], given: list[str]) -> tuple[float, float]:
        near, size, far, centre = (self._number(cells, role) if role in given else None for role in axis)
        if size is None:
            if near is not None and far is not None:
                return near, far
            size = 2 * ((far or 0) - (centre or 0) if near is None else (centre or 0) - near)
        if near is None:
            near = (centre or 0) - size / 2 if far is None else far - size
        return near, near + size

    def _track(self, cell: str) -> int | str | None:
        if cell.lower() in _NOTHING:
            return None
        number = _to_number(cell)
        if number is not None and number < 0:
            return None
        if number is not None and number.is_integer():
            return int(number) if number < _MAX_NUMBER else cell
        if number is not None or not self._is_named:
            raise ValueError(self._advice)
        return cell

    def _class(self, cells: dict[str, str], line: _Line) -> str | None:
        named = [cells[role] for role in ("class_name", "class") if role in cells]
        words = [cell for cell in named if _is_text(cell)]
        if not self._is_named or not words:
            further = [cell for cell in line.cells[self._after_box :] if _is_text(cell)]
            if not self._is_named and (len(further) > 1 or not all(map(_can_be_class, further))):
                raise ValueError("after the box, give only numbers and at most one word, the class")
            # Among named columns, a word that no column claims may as well be a file's or a camera's name.
            is_plain = len(further) == 1 and further[0].isalpha() and further[0] != cells.get("camera")
            words += further if is_plain or not self._is_named else []
        if words and _can_be_class(words[0]):
            return words[0].lower()
        numbers = [number for number in map(_to_number, reversed(named)) if number is not None]
        return self._class_names.get(int(numbers[0])) if numbers and numbers[0].is_integer() else None


def _is_text(cell: str) -> bool:
    return _to_number(cell) is None and cell.lower() not in _NOT_WORDS


def _can_be_class(word: str) -> bool:
    return word[0].isalpha() and word.isprintable() and len(word) <= _MAX_CLASS_LENGTH


def _to_number(cell: str) -> float | None:
    try:
        return float(cell)
    except ValueError:
        return None


def _of_camera(path: Path, rows: list[Row], camera: str) -> list[Row]:
    """Return the rows that name the camera, or else those that give its number."""
    names = {row.camera for row in rows}
    own = {name for name in names if name.casefold() == camera.casefold()}
    number = camera_number(camera)
    if not own and number is not None:
        own = {name for name in names if _to_number(name) == number}
    if not own:
        listed = ", ".join(repr(name[:20]) for name in sorted(names)[:5])
        raise InputError(
            f"{path} holds no track of this camera, but only of cameras such as {listed}. "
            f"If no column is a camera, as in AI City's form, {_SET_FORMAT}"
        )
    return [row for row in rows if row.camera in own]


def _with_tracks(path: Path, rows: list[Row], warnings: list[str]) -> list[Row]:
    """Return the rows that have a track and an area."""
    tracked = [row for row in rows if row.track is not None]
    if not tracked:
        raise InputError(
            f"{path}, line {rows[0].line}: a box needs its track's number, and none has one that counts: "
            "give the tracker's output, and not the detector's"
        )
    named = [row for row in tracked if isinstance(row.track, str)]
    if len(named) == 1 < len(tracked):  # such as a spreadsheet's row of totals
        raise InputError(f"{path}, line {named[0].line}: its track is not a number, as all the others are")
    seen = set()
    for row in tracked:
        if (row.frame, row.track) in seen:
            raise InputError(f"{path}, line {row.line}: track {row.track} stands twice in frame {row.frame}")
        seen.add((row.frame, row.track))
    usable = [row for row in tracked if row.box[0] < row.box[2] and row.box[1] < row.box[3]]
    if not usable:
        raise InputError(f"{path} has no box with a width and a height; {_SET_FORMAT}")
    if 2 * len(usable) < len(rows):
        warnings.append(
            f"{path.name}: {len(rows) - len(usable)} of {len(rows)} boxes are passed over, "
            "as they have no track or no area, or are flagged"
        )
    return usable


def _without_ignored(rows: list[Row]) -> list[Row]:
    """Leave out what a confidence of 0 flags: rows of ground truth, or whole tracks among true scores."""
    if {row.confidence for row in rows} <= {0, 1}:
        kept = [row for row in rows if row.confidence != 0]
    else:
        scored_tracks = {row.track for row in rows if row.confidence != 0}
        kept = [row for row in rows if row.track in scored_tracks]
    if any(not is_person(row.vehicle_class) for row in kept):
        return kept
    # Some trackers write 0 throughout, and ground truth that is about people flags every vehicle.
    return [row for row in rows if row.vehicle_class or not kept]
