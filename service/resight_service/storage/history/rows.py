"""The row that stands for a report in the history, wherever it is stored."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from resight.analytics.passes import NOT_LOADED, UNMATCHED, Labels, Passes
from resight.common.arrays import Integers

ROW = np.dtype(
    [
        ("time_us", "<i8"),
        ("tag", "<u2"),  # tells apart the reports of one camera and instant
        ("heading_deg", "<f4"),  # NaN if unknown
        ("label", "<i4"),  # a code of `Names.labels`
        ("from_camera", "<i4"),  # a code of `Names.cameras`, or NO_CAMERA if it is not matched
        ("from_time_us", "<i8"),
        ("from_tag", "<u2"),
        ("retained_from_s", "<u4"),  # from when the `statistics` period counts, or KEPT
        ("is_waiting", "?"),
    ]
)
NO_CAMERA = -1
KEPT = 0  # Redis still has the report, or its row

Rows = NDArray[np.void]
Name = TypeVar("Name", bound=Hashable)


class Codes(Generic[Name]):
    """Small numbers for names, given out as the names are met."""

    def __init__(self) -> None:
        self._codes: dict[Name, int] = {}

    def code(self, name: Name) -> int:
        return self._codes.setdefault(name, len(self._codes))

    def names(self) -> list[Name]:
        return list(self._codes)


class Names:
    """What the codes in some rows stand for."""

    def __init__(self) -> None:
        self.cameras = Codes[str]()
        self.labels = Codes[Labels]()


def new_rows(count: int) -> Rows:
    """Return rows that are kept and unmatched."""
    rows = np.zeros(count, ROW)
    rows["from_camera"] = NO_CAMERA
    return rows


def in_order(pieces: Iterable[Rows]) -> Rows:
    """Join some rows of one camera, in order of time and then tag."""
    rows = np.concatenate([new_rows(0), *pieces], dtype=ROW)
    return rows.take(np.lexsort((rows["tag"], rows["time_us"])))


def to_passes(pieces_by_camera: dict[str, list[Rows]], names: Names) -> Passes:
    """Join the rows into a table, and find each one's predecessor. This uses them up, to save memory."""
    count = sum(len(piece) for pieces in pieces_by_camera.values() for piece in pieces)
    columns = {field: np.empty(count, ROW[field]) for field in ROW.names or () if field != "retained_from_s"}
    rows_by_camera = {}
    end = 0
    for camera in list(pieces_by_camera):
        rows = in_order(pieces_by_camera.pop(camera))
        rows_by_camera[camera] = slice(end, end + len(rows))
        end += len(rows)
        for field, column in columns.items():
            column[rows_by_camera[camera]] = rows[field]

    from_rows = [rows_by_camera.get(camera, slice(0, 0)) for camera in names.cameras.names()]
    return Passes(
        rows_by_camera=rows_by_camera,
        time_us=columns["time_us"],
        heading_deg=columns["heading_deg"],
        label=columns["label"],
        labels=names.labels.names(),
        earlier=_find_predecessors(columns, rows_by_camera.values(), from_rows),
        is_waiting=columns["is_waiting"],
    )


def _find_predecessors(
    columns: dict[str, Integers], all_rows: Iterable[slice], rows_by_code: Sequence[slice]
) -> Integers:
    """Return the row that each row is matched to, which it names by camera, time and tag."""
    earlier = np.full(len(columns["time_us"]), UNMATCHED, np.int32)
    is_taken = np.zeros(len(earlier), bool)
    for rows in all_rows:
        from_cameras = columns["from_camera"][rows]
        for code in np.unique(from_cameras[from_cameras != NO_CAMERA]):
            later = rows.start + np.flatnonzero(from_cameras == code)
            earlier[later] = NOT_LOADED
            candidates = rows_by_code[code]
            found = candidates.start + columns["time_us"][candidates].searchsorted(
                columns["from_time_us"][later]
            )
            # Go through the reports of each instant. Two may share a tag, so none is taken twice.
            while len(later):
                is_in_range = found < candidates.stop
                later = later[is_in_range]
                found = found[is_in_range]
                is_left = columns["time_us"][found] == columns["from_time_us"][later]
                fits = np.flatnonzero(
                    is_left & (columns["tag"][found] == columns["from_tag"][later]) & ~is_taken[found]
                )
                taken, first_fits = np.unique(found[fits], return_index=True)
                earlier[later[fits[first_fits]]] = taken
                is_taken[taken] = True
                is_left[fits[first_fits]] = False
                later = later[is_left]
                found = found[is_left] + 1
    return earlier
