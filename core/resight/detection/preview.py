"""Drawing what detection sees, for setting a camera up."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from resight.common.arrays import Floats, Image
from resight.common.directions import nearest_direction
from resight.common.reports import Report
from resight.common.times import to_datetime
from resight.detection import boxes
from resight.detection.track_source import Detection
from resight.detection.zone import Zone
from resight.imaging.crops import JPEG_SETTINGS, decode_crop
from resight.site import Camera
from resight.video.frames import Frame, Size

WIDTH, THUMBNAIL, CAPTION = 960, 96, 30
ZONE, LINE, VEHICLE, UNSURE, REPORT = (255, 200, 60), (0, 230, 255), (90, 230, 90), (190,) * 3, (80, 80, 255)
RECTIFY, WHITE = (255, 110, 230), (255, 255, 255)
MAX_ROWS = 4
MARK_US = 1_000_000  # how long a report's mark stays in a video


class Preview:
    """An onlooker for a camera's detection. Reports come late, so nothing is drawn until all is seen."""

    def __init__(self, camera: Camera, from_us: int = 0, until_us: int | None = None) -> None:
        self.reports: list[Report] = []
        self._camera, self._from_us, self._until_us = camera, from_us, until_us
        self._seen: list[tuple[int, Image, list[Detection]]] = []  # each frame as a JPEG
        self._size: Size = (0, 0)

    def __len__(self) -> int:
        return len(self._seen)

    def look(self, frame: Frame, detections: list[Detection]) -> None:
        if self._wanted(frame.time_us) and (not self._seen or frame.size == self._size):
            self._size = frame.size
            shown = cv2.resize(frame.image, (WIDTH, 2 * round(WIDTH * frame.size[1] / frame.size[0] / 2)))
            self._seen.append((frame.time_us, cv2.imencode(".jpg", shown, JPEG_SETTINGS)[1], detections))

    def add(self, reports: Sequence[Report]) -> None:
        self.reports += [report for report in reports if self._wanted(report.time_us)]

    def picture(self, drawn_size: Size) -> Image:
        """The busiest frame, with every vehicle's path and report, and their crops below."""
        zone = Zone(self._camera, self._size, drawn_size)
        time_us, jpeg, detections = max(self._seen, key=lambda seen: sum(one.is_vehicle for one in seen[2]))
        image, paths = self._stage(jpeg, zone, time_us), defaultdict(list)
        vehicles = {one.track for _, _, seen in self._seen for one in seen if one.is_vehicle}
        for detection in (one for _, _, seen in self._seen for one in seen if one.track in vehicles):
            paths[detection.track].append(boxes.centre(detection.box))
        cv2.polylines(
            image, [self._points(np.array(path)) for path in paths.values()], False, VEHICLE, 1, cv2.LINE_AA
        )
        numbered = list(enumerate(sorted(self.reports, key=lambda report: report.time_us), 1))
        self._mark(image, detections, numbered, zone)
        return np.vstack([image, *_strips(numbered[: MAX_ROWS * (WIDTH // THUMBNAIL)])])

    def frames(self, drawn_size: Size) -> Iterator[Frame]:
        """Every frame with its tracks, and below it the crops of the latest reports."""
        zone = Zone(self._camera, self._size, drawn_size)
        numbered = list(enumerate(sorted(self.reports, key=lambda report: report.time_us), 1))
        for time_us, jpeg, detections in self._seen:
            image, past = (
                self._stage(jpeg, zone, time_us),
                [one for one in numbered if one[1].time_us <= time_us],
            )
            self._mark(image, detections, [one for one in past if time_us - one[1].time_us < MARK_US], zone)
            yield Frame(time_us, np.vstack([image, *_strips(past[-(WIDTH // THUMBNAIL) :])]))

    def _wanted(self, time_us: int) -> bool:
        return self._from_us <= time_us and (self._until_us is None or time_us < self._until_us)

    def _points(self, in_picture: Floats) -> Image:
        return np.rint(np.clip(in_picture * WIDTH / self._size[0], -1e5, 1e5)).astype(np.int32)

    def _stage(self, jpeg: Image, zone: Zone, time_us: int) -> Image:
        """The frame, dimmed outside the zone, with rulers to read the site file's pixels from."""
        image = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
        image[cv2.resize(zone.inside, image.shape[1::-1], interpolation=cv2.INTER_NEAREST) == 0] //= 3
        cv2.polylines(image, [self._points(zone.outline)], True, ZONE, 2, cv2.LINE_AA)
        if zone.line is not None:
            cv2.polylines(image, [self._points(zone.line)], False, LINE, 2, cv2.LINE_AA)
        if zone.rectify is not None:
            cv2.polylines(image, [self._points(zone.rectify)], True, RECTIFY, 1, cv2.LINE_AA)
        drawn = self._size / zone.stretch
        step = next(step for step in (10, 20, 50, 100, 200, 500, 1000, 5000) if drawn[0] / step <= 14)
        for value in range(step, round(drawn.max()), step):
            x, y = self._points(value * zone.stretch).tolist()
            cv2.line(image, (x, 0), (x, 8), WHITE, 1)
            cv2.line(image, (0, y), (8, y), WHITE, 1)
            _write(image, str(value), (x - 12, 22), WHITE)
            _write(image, str(value), (11, y + 4), WHITE)
        _write(
            image, f"{to_datetime(time_us):%Y-%m-%d %H:%M:%S} UTC", (WIDTH - 200, image.shape[0] - 10), WHITE
        )
        return image

    def _mark(
        self, image: Image, detections: list[Detection], numbered: list[tuple[int, Report]], zone: Zone
    ) -> None:
        for detection in detections:
            start, end = self._points(detection.box.reshape(2, 2)).tolist()
            cv2.rectangle(
                image, start, end, VEHICLE if detection.is_vehicle else UNSURE, 1 + detection.is_vehicle
            )
        for number, report in numbered:
            x, y = self._points(zone.stretch * (report.centre or (0, 0))).tolist()
            cv2.circle(image, (x, y), 5, REPORT, cv2.FILLED, cv2.LINE_AA)
            _write(image, str(number), (x - 5, y - 10 - 14 * (number % 2)), WHITE)


def _strips(numbered: list[tuple[int, Report]]) -> list[Image]:
    columns = WIDTH // THUMBNAIL
    strips = [
        np.full((THUMBNAIL + CAPTION, WIDTH, 3), 30, np.uint8) for _ in range(0, len(numbered) or 1, columns)
    ]
    for place, (number, report) in enumerate(numbered):
        strip, left, crop = (
            strips[place // columns],
            place % columns * THUMBNAIL,
            decode_crop(report.crops[0]),
        )
        fit = (THUMBNAIL - 4) / max(crop.shape[:2])
        shown = cv2.resize(crop, None, fx=fit, fy=fit)
        strip[2 : 2 + shown.shape[0], left + 2 : left + 2 + shown.shape[1]] = shown
        _write(
            strip,
            f"{number}  {nearest_direction(report.heading_deg) or ''}",
            (left + 3, THUMBNAIL + 10),
            WHITE,
        )
        _write(strip, f"{to_datetime(report.time_us):%H:%M:%S}", (left + 3, THUMBNAIL + 25), UNSURE)
    return strips


def _write(image: Image, text: str, at: tuple[int, int], colour: Sequence[int]) -> None:
    for offset, ink in ((1, (0, 0, 0)), (0, colour)):
        cv2.putText(
            image, text, (at[0] + offset, at[1] + offset), cv2.FONT_HERSHEY_SIMPLEX, 0.45, ink, 1, cv2.LINE_AA
        )
