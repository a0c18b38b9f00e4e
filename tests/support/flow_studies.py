"""Simulates origin-destination studies whose true flows are known, with missed and wrong matches.

No pictures are made. Each link's matches are drawn at its recall, and a sample of them is judged truly.
Run `python -m tests.support.flow_studies` to print how near the corrected flows come to the truth.
"""

from collections import Counter
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from resight.analytics.accuracy import LinkAccuracy
from resight.analytics.missed_matches import CameraPath, Ends, ends_of
from resight.analytics.observations import Observations
from resight.analytics.origin_destination import origin_destination
from resight.analytics.passes import Passes
from resight.common.reports import Pass
from resight.site import Site
from resight.site.link import LinkKey

VEHICLES = (200, 800)
RECALLS = (0.6, 0.95)
WRONG_MATCH_SHARE = 0.03  # of the reports that are left without their right match
JUDGED = 50  # of a link's matches, and as many of its unmatched reports
HEADWAY_US = 5_000_000
TRAVEL_US = 40_000_000


class Layout(NamedTuple):
    """A road network. Vehicles join and leave it at every camera."""

    roads: tuple[CameraPath, ...]
    bridges: tuple[LinkKey, ...] = ()


LAYOUTS = (
    Layout(roads=(("a", "b"),)),
    Layout(roads=(("a", "b", "c"),)),
    Layout(roads=(("a", "b", "c"),), bridges=(("a", "c"),)),
    Layout(roads=(("a", "b", "c", "d"), ("a", "b", "e"))),
    Layout(roads=(("a", "c", "d"), ("b", "c", "d"))),
)


class FlowStudy(NamedTuple):
    """What the statistics are given, and the true number of journeys between each pair of ends."""

    observations: Observations
    truth: Counter[Ends]


def simulate_study(seed: int, unreported_share: float = 0) -> FlowStudy:
    """Simulate a study with every link measured. Each camera fails to report a share of its vehicles."""
    random = np.random.default_rng(seed)
    layout = LAYOUTS[seed % len(LAYOUTS)]
    links = sorted({link for road in layout.roads for link in pairwise(road)})
    paths = _draw_paths(layout, random)

    passes: dict[str, list[Pass]] = {camera: [] for link in links for camera in link}
    for vehicle, path in enumerate(paths):
        for step, camera in enumerate(path):
            if random.random() >= unreported_share:
                time_us = vehicle * HEADWAY_US + step * TRAVEL_US
                passes[camera].append(Pass(time_us=time_us, id=f"{camera}{vehicle}", camera=camera))
    for reports in passes.values():
        reports.sort()

    earlier: dict[str, str] = {}
    for link in (*links, *layout.bridges):
        _match_rightly(link, passes, earlier, random)
    for link in links:
        _match_wrongly(link, passes, earlier, random)

    span = (0, len(paths) * HEADWAY_US + len(passes) * TRAVEL_US)
    tables = [{"from": from_camera, "to": to_camera} for from_camera, to_camera in (*links, *layout.bridges)]
    observations = Observations(
        site=Site.model_validate({"cameras": [{"id": camera} for camera in passes], "links": tables}),
        span=span,
        passes=Passes.from_reports(passes, earlier),
        watched={},
        extents={},
        accuracies={link: _validate(link, passes, earlier, span[1], random) for link in links},
    )
    return FlowStudy(observations, Counter(map(ends_of, paths)))


def _draw_paths(layout: Layout, random: np.random.Generator) -> list[CameraPath]:
    """Draw each vehicle's path, in shares that differ from study to study and favour the longer paths."""
    parts = {road[start:end] for road in layout.roads for end in range(len(road) + 1) for start in range(end)}
    paths = sorted(parts)
    shares = random.dirichlet([len(path) ** 2 / 2 for path in paths])
    return [paths[index] for index in random.choice(len(paths), random.integers(*VEHICLES), p=shares)]


def _same_vehicle_at(camera: str, report_id: str) -> str:
    """A report's id is its camera's letter and its vehicle's number."""
    return camera + report_id[1:]


def _free_ids(reports: list[Pass], earlier: Mapping[str, str]) -> set[str]:
    return {report.id for report in reports} - set(earlier.values())


def _match_rightly(
    link: LinkKey, passes: Mapping[str, list[Pass]], earlier: dict[str, str], random: np.random.Generator
) -> None:
    from_camera, to_camera = link
    recall = random.uniform(*RECALLS)
    free_ids = _free_ids(passes[from_camera], earlier)
    for report in passes[to_camera]:
        right_id = _same_vehicle_at(from_camera, report.id)
        if report.id not in earlier and right_id in free_ids and random.random() < recall:
            earlier[report.id] = right_id


def _match_wrongly(
    link: LinkKey, passes: Mapping[str, list[Pass]], earlier: dict[str, str], random: np.random.Generator
) -> None:
    from_camera, to_camera = link
    free_ids = sorted(_free_ids(passes[from_camera], earlier))
    for report in passes[to_camera]:
        if free_ids and report.id not in earlier and random.random() < WRONG_MATCH_SHARE:
            earlier[report.id] = free_ids.pop(random.integers(len(free_ids)))


def _validate(
    link: LinkKey,
    passes: Mapping[str, list[Pass]],
    earlier: Mapping[str, str],
    end_us: int,
    random: np.random.Generator,
) -> LinkAccuracy:
    from_camera, to_camera = link
    first_ids = {report.id for report in passes[from_camera]}
    matches = [report.id for report in passes[to_camera] if earlier.get(report.id) in first_ids]
    unmatched = [report.id for report in passes[to_camera] if report.id not in earlier]
    judged_matches = [matches[index] for index in random.permutation(len(matches))[:JUDGED]]
    judged_unmatched = [unmatched[index] for index in random.permutation(len(unmatched))[:JUDGED]]

    def count_came_along(report_ids: list[str]) -> int:
        return sum(_same_vehicle_at(from_camera, report_id) in first_ids for report_id in report_ids)

    correct = sum(earlier[later] == _same_vehicle_at(from_camera, later) for later in judged_matches)
    return LinkAccuracy(
        link=link,
        period=(0, end_us),
        matches=len(matches),
        unmatched=len(unmatched),
        judged_matches=len(judged_matches),
        correct_matches=correct,
        mismatches=count_came_along(judged_matches) - correct,
        judged_unmatched=len(judged_unmatched),
        missed=count_came_along(judged_unmatched),
    )


class Score(NamedTuple):
    """How the flows between two cameras, over many studies, compare with the truth."""

    flows: int
    share_in_range: float
    matched_error: float  # the mean, in vehicles
    corrected_error: float
    range_width: float


def score(seeds, unreported_share=0):
    rows = []
    for seed in seeds:
        observations, truth = simulate_study(seed, unreported_share)
        table = origin_destination(observations, observations.span)
        seen = {totals.camera: totals.reports for totals in table.cameras}
        flows = {(flow.origin, flow.destination): flow for flow in table.flows}
        for ends in flows.keys() | {ends for ends in truth if len(ends) == 2}:
            flow = flows.get(ends)
            count, corrected, low, high = (
                (flow.count, flow.corrected, flow.low, flow.high) if flow else [0] * 4
            )
            assert low <= min(count, corrected) <= max(count, corrected) <= high <= min(map(seen.get, ends))
            true_count = truth[ends]
            errors = (abs(count - true_count), abs(corrected - true_count))
            rows.append((low <= true_count <= high, *errors, high - low))
    return Score(len(rows), *np.mean(rows, axis=0).round(3).tolist())


if __name__ == "__main__":
    print("Simulated, 200 studies:", score(range(200)))
    for number, layout in enumerate(LAYOUTS):
        print(f"  {layout}:", score(range(number, 200, len(LAYOUTS))))
    print("If each camera fails to report 5% of vehicles:", score(range(200), unreported_share=0.05))
