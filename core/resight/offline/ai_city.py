"""Journeys in the form that the AI City multi-camera benchmark is scored on."""

from collections import Counter
from collections.abc import Iterator, Sequence

from resight.common.errors import InputError
from resight.detection.playback import Recording
from resight.detection.track_file import camera_number
from resight.offline.run import Survey


def check_exportable(recordings: Sequence[Recording]) -> None:
    numbers = Counter(camera_number(recording.camera.id) for recording in recordings)
    for recording in recordings:
        camera, number = recording.camera.id, camera_number(recording.camera.id)
        if not recording.tracks:
            raise InputError(f"camera {camera!r} has no 'tracks', whose boxes the AI City form lists")
        if number is None or numbers[number] > 1:
            raise InputError(
                f"the AI City form numbers cameras, so {camera!r} needs a number of its own, as c001"
            )


def ai_city_lines(survey: Survey, recordings: Sequence[Recording]) -> Iterator[str]:
    """For each box of each vehicle that was matched: camera, journey, frame, box, and no world position."""
    journeys: dict[str, int] = {}
    count = 0
    for report in survey.reports:
        if earlier := survey.decisions[report.id].matched_report:
            if earlier not in journeys:
                journeys[earlier] = count = count + 1
            journeys[report.id] = journeys[earlier]
    for recording in recordings:
        camera, by_frame = recording.camera.id, recording.tracks.boxes if recording.tracks else {}
        of_track = {
            r.track: journeys[r.id] for r in survey.reports if r.camera == camera and r.id in journeys
        }
        for frame in sorted(by_frame):
            for track, (left, top, right, bottom) in by_frame[frame].items():
                if track in of_track:
                    box = " ".join(str(round(value)) for value in (left, top, right - left, bottom - top))
                    yield f"{camera_number(camera)} {of_track[track]} {frame} {box} -1 -1\n"
