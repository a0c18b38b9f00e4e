"""Finding the masks, captions and padding that were drawn on all of a camera's crops.

Being constant is not enough, because an even road is constant too. What was drawn also has sharp edges that
stay in place: the outline of a mask, the strokes of a caption, the straight line where padding ends.
All pictures here are grey, because JPEG keeps brightness more exactly than colour.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import cv2
import numpy as np

from resight.common.arrays import Flags, Floats, Image, Integers
from resight.imaging.framing import MIN_SIDE

# The pictures that are compared.
MIN_PICTURES = 8
MAX_PICTURES = 20  # more cost time
THUMBNAIL_SIDE = 16
CHANGE_LEVELS = 10  # a thumbnail's pixel that differs by more shows something else
MIN_CHANGED_SHARE = 0.15  # of a thumbnail, between two distinct pictures
GRID_SIDE = 96  # crops are squared to this to be compared
CORNER_WIDTH = 160  # the most pixels from a corner that are compared unscaled
CORNER_HEIGHT = 48
MAX_CORNER_GAP = 20  # pixels between a corner and what is anchored to it

# What is constant.
QUORUM = 0.75  # the share of the pictures that must agree; a few may lack the overlay
EXACT_LEVELS = 1  # how far JPEG moves a flat colour
# Masks are sought at each of these tolerances. A tight one tells grey from road, and a loose one allows for
# JPEG's ringing between the letters on a bar.
MASK_TOLERANCES = (3, 6, 10)
MAX_CONSTANT_SHARE = 0.6  # of a crop; boxes that cover more are one scene, seen again and again
MAX_BOXES = 6
MAX_OVERLAP = 0.3  # a box that is covered more is another view of the same thing
CORNER_WEIGHT = 0.8  # crops of similar sizes fit any anchor, and then a box is taken to scale with the crop

# Masks.
MIN_PART_PIXELS = 40
MIN_MASK_PIXELS = 150  # with what it encloses
MIN_RECTANGLE_SIDE = 8
MIN_OTHER_SHAPE_SIDE = 20
MIN_OTHER_SHAPE_PICTURES = 12  # in fewer, black windows may line up by chance
# The least share of its bounding box that each shape fills, allowing for ragged edges.
RECTANGLE_FULLNESS = 0.93
DISC_FULLNESS = 0.75
TRIANGLE_FULLNESS = 0.45
MIN_EXACT_MASK_SHARE = 0.8  # of a mask that is less full than a disc, within EXACT_LEVELS of its colour
MIN_RIM_SHARE = 0.85  # of its convex hull's rim, that must be its own
OUTLINE_PIXELS = 3  # how far outside a mask the pictures must already have other colours
OTHER_LEVELS = 8  # a colour that differs by more is another
MIN_OTHER_SHARE = 0.6  # of the pictures, at a sharp point of the outline
MIN_SHARP_SHARE = 0.55  # of the outline

# Captions and logos.
STROKE_LEVELS = 20  # the least step in brightness at the side of a stroke
LETTER_GAP = (9, 3)  # strokes within this width and height belong together
MIN_STROKES = 4  # side by side; a lane marking is one
MIN_CAPTION_ROWS = 3
MAX_CAPTION_HEIGHT = 40  # in pixels of the grid; taller detail that stays in place is a parked vehicle

# Padding.
FLAT_LEVELS = 4.0  # the most that a line of padding differs from its colour on average
JPEG_BLOCK = 8  # ringing reaches this many pixels from an edge
STEP_PARTS = 12  # the line where padding ends is checked in this many parts
MIN_STEP_PARTS = 11
MIN_STEP_RATIO = 8  # between the step where padding ends and the unevenness of the padding
PADDING_MARGIN = 1  # pixels beyond the padding that its colour has bled into
MIN_EXACT_SHARE = 0.7  # of a border, within EXACT_LEVELS of its colour; a road has grain
MIN_PADDED_SHARE = 0.5  # of the pictures; one that was square already has no letterbox

Anchor = Literal["crop", "top left", "top right", "bottom left", "bottom right"]
CORNERS: tuple[Anchor, ...] = ("top left", "top right", "bottom left", "bottom right")
FAR_SIDE = 999  # the end of a box that runs from a corner right across any crop

Region = tuple[slice, slice]  # rows and columns


class Box(NamedTuple):
    """A rectangle that has the same place in every crop.

    Anchored to the "crop", it scales with it, and is measured from the top left in GRID_SIDE parts of a side.
    Anchored to a corner, it is measured from that corner in pixels.
    """

    anchor: Anchor
    x_from: int
    y_from: int
    x_to: int
    y_to: int

    def pixels(self, width: int, height: int, margin: int = 0) -> Region:
        """Return the rows and columns that it covers in a crop of this size."""
        return (
            self._span(self.y_from, self.y_to, height, margin, is_reversed="bottom" in self.anchor),
            self._span(self.x_from, self.x_to, width, margin, is_reversed="right" in self.anchor),
        )

    def _span(self, start: int, stop: int, length: int, margin: int, *, is_reversed: bool) -> slice:
        if self.anchor == "crop":
            start = math.floor(start * length / GRID_SIDE)
            stop = math.ceil(stop * length / GRID_SIDE)
        start = min(max(start - margin, 0), length)
        stop = min(stop + margin, length)
        return slice(length - stop, length - start) if is_reversed else slice(start, stop)


def distinct_pictures(crops: Sequence[Image]) -> list[Image]:
    """Return up to MAX_PICTURES of the BGR crops in grey, without blank ones and repeats."""
    pictures: list[Image] = []
    thumbnails = np.empty((MAX_PICTURES, THUMBNAIL_SIDE, THUMBNAIL_SIDE), np.int16)
    # Taking every few first spreads the choice over all of the crops.
    stride = math.ceil(len(crops) / MAX_PICTURES)
    for index in sorted(range(len(crops)), key=lambda index: index % stride):
        picture = cv2.cvtColor(crops[index], cv2.COLOR_BGR2GRAY)
        thumbnail = cv2.resize(_squared(picture), (THUMBNAIL_SIDE,) * 2, interpolation=cv2.INTER_AREA)
        is_changed = np.abs(thumbnails[: len(pictures)] - thumbnail) > CHANGE_LEVELS
        is_repeat = (is_changed.mean(axis=(1, 2)) < MIN_CHANGED_SHARE).any()
        if is_repeat or np.ptp(thumbnail) <= CHANGE_LEVELS:
            continue
        thumbnails[len(pictures)] = thumbnail
        pictures.append(picture)
        if len(pictures) == MAX_PICTURES:
            break
    return pictures


def inside_padding(picture: Image) -> Region:
    """Return the part of a picture that is inside its flat borders. It is the whole if there are none."""
    height, width = picture.shape
    flat = [_flat_rows(side) for side in (picture, picture[::-1], picture.T, picture.T[::-1])]
    top, bottom, left, right = flat
    if min(height - top - bottom, width - left - right) < MIN_SIDE + 2 * PADDING_MARGIN:
        return np.s_[0:height, 0:width]
    # A border is checked between the two beside it, so it is checked again if those prove not to be padding.
    for _ in range(2):
        across = picture[:, left : width - right]
        down = picture[top : height - bottom].T
        sides = (across, across[::-1], down, down[::-1])
        top, bottom, left, right = map(_padding_rows, sides, flat)
    return np.s_[top : height - bottom, left : width - right]


def is_padded(pictures: Sequence[Image], insides: Sequence[Region]) -> bool:
    """Whether so many of the pictures have clear borders of one colour that the camera must pad them."""
    colours = []
    for picture, inside in zip(pictures, insides, strict=True):
        is_border = np.ones(picture.shape, np.uint8)
        is_border[inside] = 0
        if not is_border.any():
            continue
        counts = cv2.calcHist([picture], [0], is_border, [256], [0, 256]).ravel()
        colour = int(counts.argmax())
        exact = counts[max(colour - EXACT_LEVELS, 0) : colour + EXACT_LEVELS + 1].sum()
        if exact >= MIN_EXACT_SHARE * counts.sum():
            colours.append(colour)
    is_same = np.abs(np.subtract.outer(colours, colours)) <= EXACT_LEVELS
    return bool(is_same.sum(axis=0).max(initial=0) >= MIN_PADDED_SHARE * len(pictures))


def find_boxes(pictures: Sequence[Image]) -> tuple[Box, ...]:
    """Return the boxes around the masks and captions that the pictures share."""
    squared = _Comparison(np.stack([_squared(picture) for picture in pictures]))
    candidates = [Box("crop", *edges) for edges in squared.drawn_rectangles()]
    # From a corner only what the narrowest picture shows can be compared, so the narrower half is left out.
    count = max(MIN_PICTURES, len(pictures) // 2)
    widest = sorted(pictures, key=lambda picture: -picture.shape[1])[:count]
    for corner in CORNERS:
        candidates += _corner_boxes(widest, corner)

    height, width = np.median([picture.shape for picture in widest], axis=0).astype(int).tolist()
    is_covered = np.zeros((height, width), bool)

    def weighted_area(box: Box) -> float:
        area = is_covered[box.pixels(width, height)].size
        return area if box.anchor == "crop" else CORNER_WEIGHT * area

    # One thing may be found from several anchors. The right one sees all of it, so the largest box wins.
    boxes = []
    for box in sorted(candidates, key=weighted_area, reverse=True):
        place = is_covered[box.pixels(width, height)]
        if place.sum() < MAX_OVERLAP * place.size:
            place[:] = True
            boxes.append(box)
    return () if is_covered.mean() > MAX_CONSTANT_SHARE else tuple(sorted(boxes[:MAX_BOXES]))


def _squared(picture: Image) -> Image:
    return cv2.resize(picture, (GRID_SIDE, GRID_SIDE))


def _flat_rows(picture: Image) -> int:
    """Count the rows at the top that are of one colour."""
    colour, spread = cv2.meanStdDev(picture[:1])
    if spread.item() > FLAT_LEVELS:
        return 0
    rows = np.ascontiguousarray(picture)
    differences = cv2.absdiff(rows, np.full_like(rows, round(colour.item())))
    deviations = cv2.reduce(differences, 1, cv2.REDUCE_AVG, dtype=cv2.CV_32F).ravel()
    first_uneven = int(np.argmax(deviations > FLAT_LEVELS))
    # That row may only ring. The edge itself is where the deviation gets halfway to its height.
    nearby = deviations[first_uneven : first_uneven + JPEG_BLOCK]
    return first_uneven + int(np.argmax(nearby >= nearby.max() / 2)) if first_uneven else 0


def _padding_rows(picture: Image, flat_rows: int) -> int:
    """Return how many rows to cut off the top, given how many are flat.

    Padding ends all along one line. An even road or a black night ends only where the vehicle begins.
    """
    if not flat_rows:
        return 0
    colour = picture[0].mean()
    steps = np.abs(picture[flat_rows + PADDING_MARGIN] - colour)
    parts = cv2.resize(steps[None], (STEP_PARTS, 1), interpolation=cv2.INTER_AREA)
    is_straight = (parts > FLAT_LEVELS).sum() >= MIN_STEP_PARTS
    unevenness = np.abs(picture[: max(flat_rows - PADDING_MARGIN, 1)] - colour).mean()
    is_sharp = steps.mean() >= MIN_STEP_RATIO * unevenness
    return flat_rows + PADDING_MARGIN if is_straight and is_sharp else 0


def _corner_boxes(pictures: Sequence[Image], corner: Anchor) -> Iterator[Box]:
    """Find what is drawn at a fixed size in pixels from a corner."""
    width = min(CORNER_WIDTH, *(picture.shape[1] for picture in pictures))
    height = min(CORNER_HEIGHT, *(picture.shape[0] for picture in pictures))
    row_step = -1 if "bottom" in corner else 1
    column_step = -1 if "right" in corner else 1
    windows = np.stack([picture[::row_step, ::column_step][:height, :width] for picture in pictures])
    for x_from, y_from, x_to, y_to in _Comparison(windows).drawn_rectangles():
        # What leaves the window at the bottom has an unknown height, and scales with the crop if anything.
        if y_to < height and max(x_from, y_from) <= MAX_CORNER_GAP:
            yield Box(corner, x_from, y_from, x_to if x_to < width else FAR_SIDE, y_to)


class _Comparison:
    """A stack of pictures of one size, compared pixel by pixel."""

    def __init__(self, pictures: Image) -> None:
        self._pictures = pictures.astype(np.int16)
        self._median = _median(pictures)
        self._deviations = np.abs(self._pictures - self._median)
        self._exactness = _share(self._deviations <= EXACT_LEVELS)

    def drawn_rectangles(self) -> Iterator[tuple[int, int, int, int]]:
        """Yield the left, top, right and bottom of each mask and caption."""
        is_drawn = self._captions()
        for tolerance in MASK_TOLERANCES:
            is_drawn |= self._masks(tolerance)
        if not is_drawn.any():
            return
        # The pixels at an edge are blends, which differ from crop to crop but still show the overlay.
        for part in _parts(_grow(is_drawn, 1), 1):
            left, top, width, height = cv2.boundingRect(part.view(np.uint8))
            yield left, top, left + width, top + height

    def _masks(self, tolerance: int) -> Flags:
        """Mark the convex areas of one colour that end sharply, with any text or clock that they enclose."""
        is_constant = _share(self._deviations <= tolerance) >= QUORUM
        # Leaving out the median's edges parts a mask from an even road next to it.
        contrast = cv2.morphologyEx(self._median, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
        found = np.zeros_like(is_constant)
        for part in _parts(is_constant & (contrast <= 2 * tolerance), MIN_PART_PIXELS):
            hull = cv2.convexHull(cv2.findNonZero(part.view(np.uint8)))
            area = cv2.fillConvexPoly(np.zeros(part.shape, np.uint8), hull, 1).view(bool)
            if self._has_drawn_shape(part, area) and self._ends_sharply(area, int(self._median[part].mean())):
                found |= area
        return found

    def _has_drawn_shape(self, part: Flags, area: Flags) -> bool:
        """The shadow under a vehicle is nearly constant too, but it is thin, or irregular and inexact."""
        _, _, width, height = cv2.boundingRect(area.view(np.uint8))
        size = np.count_nonzero(area)
        fullness = size / (width * height)
        if fullness >= RECTANGLE_FULLNESS:
            return bool(size >= MIN_MASK_PIXELS and min(width, height) >= MIN_RECTANGLE_SIDE)
        if len(self._pictures) < MIN_OTHER_SHAPE_PICTURES:
            return False
        if min(width, height) < MIN_OTHER_SHAPE_SIDE or fullness < TRIANGLE_FULLNESS:
            return False
        return bool(fullness >= DISC_FULLNESS or self._exactness[part].mean() >= MIN_EXACT_MASK_SHARE)

    def _ends_sharply(self, area: Flags, colour: int) -> bool:
        """Whether the pictures have this colour at the area's rim, and others just outside it."""
        rim = area & _grow(~area, 1)
        outline = _grow(area, OUTLINE_PIXELS) & ~_grow(area, OUTLINE_PIXELS - 1)
        if not outline.any():
            return False
        share_with_colour = _share(np.abs(self._pictures - colour) <= OTHER_LEVELS)
        is_own = _grow(share_with_colour >= QUORUM, 1)[rim]  # grown, because the rim is ragged
        is_sharp = share_with_colour[outline] <= 1 - MIN_OTHER_SHARE
        return bool(is_own.mean() >= MIN_RIM_SHARE and is_sharp.mean() >= MIN_SHARP_SHARE)

    def _captions(self) -> Flags:
        """Mark the rows of strokes that stay in place, whatever is behind them."""
        steps = np.zeros_like(self._pictures)
        steps[..., 1:-1] = self._pictures[..., 2:] - self._pictures[..., :-2]
        is_rising = _share(steps >= STROKE_LEVELS) >= QUORUM
        is_falling = _share(steps <= -STROKE_LEVELS) >= QUORUM
        is_edge = is_rising | is_falling
        found = np.zeros_like(is_edge)
        joined = cv2.dilate(is_edge.view(np.uint8), np.ones(LETTER_GAP[::-1], np.uint8)).view(bool)
        for part in _parts(joined, MIN_PART_PIXELS):
            if part.any(axis=1).sum() > MAX_CAPTION_HEIGHT:
                continue
            strokes = np.minimum(_runs_by_row(part & is_rising), _runs_by_row(part & is_falling))
            if (strokes >= MIN_STROKES).sum() >= MIN_CAPTION_ROWS:
                found |= part
        return found


def _median(pictures: Image) -> Image:
    """The median of each pixel, found bit by bit, which is much faster than sorting."""
    median: Image = np.zeros_like(pictures[0])
    for bit in reversed(range(8)):
        is_above = _count(pictures >= median + (1 << bit)) > len(pictures) // 2
        median += is_above.view(np.uint8) * (1 << bit)
    return median


def _count(flags: Flags) -> Image:
    """For each pixel, in how many pictures of a stack its flag is set."""
    return np.asarray(flags.view(np.uint8).sum(axis=0, dtype=np.uint8))


def _share(flags: Flags) -> Floats:
    return np.asarray(_count(flags) / np.float32(len(flags)))


def _grow(flags: Flags, pixels: int) -> Flags:
    return cv2.dilate(flags.view(np.uint8), np.ones((2 * pixels + 1,) * 2, np.uint8)).view(bool)


def _parts(flags: Flags, min_pixels: int) -> Iterator[Flags]:
    """Yield each connected part that has at least so many pixels."""
    if not flags.any():
        return
    count, labels = cv2.connectedComponents(flags.view(np.uint8), connectivity=4)
    sizes = np.bincount(labels.ravel())
    for label in range(1, count):
        if sizes[label] >= min_pixels:
            yield labels == label


def _runs_by_row(flags: Flags) -> Integers:
    return np.asarray((flags[:, 1:] & ~flags[:, :-1]).sum(axis=1))
