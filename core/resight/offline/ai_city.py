"""Journeys in the form that the AI City multi-camera benchmark is scored on."""

from collections import Counter
from collections.abc import Iterator, Sequence

from resight.common.errors import InputError
from resight.detection.playback import Recording
from resight.detection.track_rows import camera_number
from resight.offline.survey import Survey


def check_exportable(recordings: Sequence[Recording]) -> None:
    cameras_by_number = Counter(camera_number(recording.camera.id) for recording in recordings)
    for recording in recordings:
        camera = recording.camera.id
        number = camera_number(camera)
        if not recording.tracks:
            raise InputError(f"camera {camera!r} has no 'tracks', whose boxes the AI City form lists")
        if number is None or cameras_by_number[number] > 1:
            raise InputError(
                f"the AI City form numbers cameras, so {camera!r} needs a number of its own, as c001"
            )


def ai_city_lines(survey: Survey, recordings: Sequence[Recording]) -> Iterator[str]:
    """A line for each box of each matched vehicle: camera, journey, frame, box, and no world position."""
    journey_by_report = _number_journeys(survey)
    for recording in recordings:
        camera = recording.camera.id
        journey_by_track = {
            report.track: journey_by_report[report.id]
            for report in survey.reports
            if report.camera == camera and report.id in journey_by_report
        }
        boxes_by_frame = recording.tracks.boxes if recording.tracks else {}
        for frame in sorted(boxes_by_frame):
            for track, (left, top, right, bottom) in boxes_by_frame[frame].items():
                if track in journey_by_track:
                    box = " ".join(str(round(value)) for value in (left, top, right - left, bottom - top))
                    yield f"{camera_number(camera)} {journey_by_track[track]} {frame} {box} -1 -1\n"


def _number_journeys(survey: Survey) -> dict[str, int]:
    """The journey of each report that is part of a match, counted from 1."""
    journey_by_report: dict[str, int] = {}
    journey_count = 0
    for report in survey.reports:
        earlier = survey.decisions[report.id].matched_report
        if not earlier:
            continue
        if earlier not in journey_by_report:
            journey_count += 1
            journey_by_report[earlier] = journey_count
        journey_by_report[report.id] = journey_by_report[earlier]
    return journey_by_report
