"""The columns of a track file: the names that tools give them, and the formats that have no header."""

import re
from collections.abc import Sequence
from typing import Any

from resight.common.text_files import suggest

Columns = dict[str, int]  # the position of each column that is used, by its role

# Each role's names, in lower case and without punctuation. Where a header has two, the earlier one counts.
_NAMES = {
    "camera": "camera cameraid cam camid",
    "frame": "frame frameid framenumber framenum frameno framenr frameindex frameidx fid fn",
    "track": "track trackid trackerid trackingid tracknumber trackno objectid objid targetid vehicleid "
    "identity tid id",
    "left": "left xmin minx x0 xtl tlx xleft leftx topleftx x1 x",
    "top": "top ymin miny y0 ytl tly ytop topy toplefty y1 y",
    "right": "right xmax maxx xbr brx xright rightx bottomrightx x2",
    "bottom": "bottom ymax maxy ybr bry ybottom bottomy bottomrighty y2",
    "centre_x": "centrex centerx xcentre xcenter cx xc centroidx xcentroid midx xmid",
    "centre_y": "centrey centery ycentre ycenter cy yc centroidy ycentroid midy ymid",
    "width": "width w",
    "height": "height h",
    "confidence": "confidence conf score confidencescore probability prob",
    "class_name": "classname label name categoryname labelname type objecttype vehicletype",
    "class": "class classid cls clsid category categoryid objectcategory labelid vehicleclass objectclass",
    "ignored": "ignored ignore isignored outside lost",
    "confirmed": "confirmed isconfirmed isactivated notignored consider valid",
}
AXES = (("left", "width", "right", "centre_x"), ("top", "height", "bottom", "centre_y"))

FORMATS = {
    "mot": ("frame", "track", "left", "top", "width", "height", "confidence", "class"),
    "ai_city": ("camera", "track", "frame", "left", "top", "width", "height"),
    "kitti": ("frame", "track", "class", "_", "_", "_", "left", "top", "right", "bottom"),
}
EXAMPLE = '["frame", "track", "left", "top", "right", "bottom"]'


def find_columns(names: Sequence[str]) -> Columns:
    """Return the columns that these names stand for. A name that is not known is passed over."""
    plain_names = [_plain(name) for name in names]
    if {"x0", "x1"} <= set(plain_names):  # the corners are numbered from 0
        plain_names = [{"x1": "x2", "y1": "y2"}.get(name, name) for name in plain_names]
    columns = {}
    for role, known in _NAMES.items():
        if found := [name for name in known.split() if name in plain_names]:
            columns[role] = plain_names.index(found[0])
    for near_edge, *others in AXES:
        # A lone x or y beside a whole box is something else, such as a place on the ground.
        is_vague = near_edge in columns and plain_names[columns[near_edge]] in ("x", "y")
        if is_vague and sum(role in columns for role in others) >= 2:
            del columns[near_edge]
    return columns


def missing_columns(columns: Columns) -> list[str]:
    """Return what else is needed. Any two of a box's edges, centre and size will do for each axis."""
    missing = [role for role in ("frame", "track") if role not in columns]
    for axis in AXES:
        absent = [role for role in axis if role not in columns]
        missing += absent[: max(0, len(absent) - 2)]
    return missing


def parse_format(written: Any) -> tuple[str, ...]:
    """Read `track_format`, a format's name or a list of columns, as the names of the columns."""
    if isinstance(written, str):
        for name, columns in FORMATS.items():
            if _plain(written).removesuffix("challenge") == _plain(name):
                return columns
        raise ValueError(
            f"unknown format; list the columns, as {EXAMPLE}, or name one: {suggest(written, FORMATS)}"
        )
    if not isinstance(written, list | tuple) or not all(isinstance(name, str) for name in written):
        raise ValueError(f"must be one of {', '.join(FORMATS)}, or a list of columns such as {EXAMPLE}")
    if missing := missing_columns(find_columns(written)):
        raise ValueError(f"it has no column for {', '.join(missing)}; list them as in {EXAMPLE}")
    return tuple(written)


def _plain(name: str) -> str:
    """Reduce a name such as "<bbox_left>" or "Width (px)" to its bare word."""
    letters = re.sub(r"[\W_]", "", name.lower())
    return re.sub(r"^(boundingbox|bbox|box|bb|rect)|(pixels|px|normali[sz]ed|norm)$", "", letters)
