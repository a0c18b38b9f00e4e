import pytest

from resight.datasets.labelled import LabelledVehicle
from resight.learning.supervised.groups import Groups, TooFewDifferentError
from tests.support.samples import crop

VEHICLE_COUNT = 16


@pytest.fixture
def each_vehicle_twice():
    return 2 * [
        LabelledVehicle([crop(vehicle, "north")], [crop(vehicle, "south")])
        for vehicle in range(VEHICLE_COUNT)
    ]


def test_two_passes_of_one_vehicle_never_share_a_group(each_vehicle_twice):
    def is_different(index, others):
        return all(index % VEHICLE_COUNT != other % VEHICLE_COUNT for other in others)

    groups = Groups(each_vehicle_twice, any_camera=False, different=is_different)
    assert len(groups) > 0
    for group in groups:
        distinct_crops = {earlier.centre_patch.tobytes() for earlier in group.earlier}
        assert len(distinct_crops) == len(group.earlier)
        assert len(group.earlier) > 2


def test_vehicles_that_cannot_be_told_apart_form_no_groups(each_vehicle_twice):
    with pytest.raises(TooFewDifferentError):
        Groups(each_vehicle_twice, any_camera=False, different=lambda index, others: False)
