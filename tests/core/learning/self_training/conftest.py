import pytest

from resight.learning.self_training.unlabelled_reports import read_unlabelled
from resight.learning.self_training.unlabelled_traffic import UnlabelledTraffic


@pytest.fixture(scope="session")
def as_traffic():
    def read(reports, window_s=(20, 80), rejected=()):
        ordered = sorted(reports, key=lambda report: report.time_us)
        earlier, later = (
            list(read_unlabelled([report for report in ordered if report.camera == camera]).values())
            for camera in ("north", "south")
        )
        return UnlabelledTraffic(earlier, later, window_s, window_s, [], rejected)

    return read
