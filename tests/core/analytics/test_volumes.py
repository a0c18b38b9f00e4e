import pytest

from resight.analytics.export.tables import movement_rows
from resight.analytics.movements import movements
from resight.analytics.volumes import volumes
from tests.core.analytics.given_matches import SECOND, observe, site_of

LINES = {"west": [[0, 0], [0, 90]], "east": [[300, 0], [300, 90]]}


def by_direction(headings_deg, fields=None, **camera_settings):
    journeys = [[("a", 0, {"heading_deg": heading_deg, **(fields or {})})] for heading_deg in headings_deg]
    observations = observe(site_of("ab", **camera_settings), journeys)
    return volumes(observations, "a", observations.span, []).summary.by_direction


@pytest.mark.parametrize(
    ("fields", "settings", "expected"),
    [
        ({}, {"line": [[0, 80], [320, 120]]}, {"down": 5, "up": 2}),
        ({}, {"line": [[320, 120], [0, 80]]}, {"down": 5, "up": 2}),
        ({}, {"line": [[150, 0], [170, 240]]}, {"left": 5, "right": 2}),
        ({"entry_line": "west"}, {"lines": LINES}, {"left": 5, "right": 2}),
        ({}, {}, {"down": 5, "up": 2}),
    ],
)
def test_a_diagonal_road_has_one_direction_for_each_way(fields, settings, expected):
    assert by_direction([215, 222, 226, 229, 234, 41, 49], fields, **settings) == expected


def test_four_ways_stay_four():
    assert by_direction([0, 90, 90, 180, 270]) == {"up": 1, "right": 2, "down": 1, "left": 1}


def test_movements_are_counted_by_interval_and_class():
    def vehicle(time_s, entry_line, exit_line, vehicle_class=None):
        return [
            ("a", time_s, {"entry_line": entry_line, "exit_line": exit_line, "vehicle_class": vehicle_class})
        ]

    journeys = [
        vehicle(1, "east", None),
        vehicle(2, "west", "east", "bus"),
        vehicle(3, "west", "east", "car"),
        vehicle(61, "west", "east", "car"),
        vehicle(62, "west", "west", "car"),
    ]
    observations = observe(site_of("ab", lines=LINES), journeys)
    result = movements(observations, "a", observations.span, [(0, 60 * SECOND), (60 * SECOND, 120 * SECOND)])

    assert [movement.u_turn for movement in result.summary.movements] == [True, False, False]
    header, *rows = movement_rows([result], [result])
    assert header[-3:] == ("count_bus", "count_car", "count_unknown")
    assert [(*row[3:6], *row[-3:]) for row in rows] == [
        ("west", "west", 0, 0, 0, 0),
        ("west", "east", 2, 1, 1, 0),
        ("east", None, 1, 0, 0, 1),
        ("west", "west", 1, 0, 1, 0),
        ("west", "east", 1, 0, 1, 0),
        ("east", None, 0, 0, 0, 0),
    ]
