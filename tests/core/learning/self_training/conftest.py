import pytest

from resight.learning.self_training.unlabelled_reports import read_unlabelled
from resight.learning.self_training.unlabelled_traffic import UnlabelledTraffic


def read_camera(camera, reports):
    at_camera = [report for report in reports if report.camera == camera]
    at_camera.sort(key=lambda report: report.time_us)
    return list(read_unlabelled(at_camera).values())


@pytest.fixture(scope="session")
def as_traffic():
    """A function that turns reports into the traffic of the link from north to south."""

    def build(reports, window_s=(20, 80), rejected=()):
        return UnlabelledTraffic(
            earlier=read_camera("north", reports),
            later=read_camera("south", reports),
            link_window_s=window_s,
            search_window_s=window_s,
            confirmed=[],
            rejected=rejected,
        )

    return build
