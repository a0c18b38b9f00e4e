import pytest

from resight.learning.self_training.sightings import read_sightings
from resight.learning.self_training.traffic import Traffic


@pytest.fixture(scope="session")
def as_traffic():
    def read(reports, window_s=(20, 80), rejected=()):
        ordered = sorted(reports, key=lambda report: report.time_us)
        earlier, later = (
            list(read_sightings([report for report in ordered if report.camera == camera]).values())
            for camera in ("north", "south")
        )
        return Traffic(earlier, later, window_s, window_s, [], rejected)

    return read
