"""Finding which cameras share traffic from their reports alone, and suggesting links for the site file."""

import json
import math
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from resight.appearance.cameras import PROFILE_CROPS
from resight.appearance.scorer import LinkScorer
from resight.association.assignment import UNMATCHED
from resight.association.claims import Pair
from resight.association.link_version import LinkVersion
from resight.association.revision import decide
from resight.common.directions import DirectionName, moves_towards, nearest_direction
from resight.common.reports import Report
from resight.links.calibrating import as_unlabelled
from resight.links.fitting import fit_window, has_peak
from resight.links.mixture import fit_mixture
from resight.links.pair_table import PairTable
from resight.links.sample import BestCandidate, take_sample
from resight.links.scoring import gallery_cache, score_link
from resight.site import Link
from resight.site.link import LinkKey

TRIED_REPORTS = 200  # how many of the second camera's newest reports a pair of cameras is tried on
ONE_WAY_SHARE = 0.9  # vehicles count as going one way if this share of them does
SAME_ROAD_TOLERANCE = 0.25  # a route is the same road as a link if their times differ by at most this share


class Suggestion(NamedTuple):
    """A link that two cameras' reports show, with the evidence for it."""

    link: LinkKey
    matches: int  # the confident matches among `reports`
    reports: int  # how many of the second camera's reports were judged
    median_s: float  # of the usual travel times
    window_s: tuple[float, float]
    usual_s: tuple[float, float]
    directions: tuple[DirectionName | None, DirectionName | None]  # at the first camera and the second


def links_from(
    camera: str,
    reports_by_camera: Mapping[str, Sequence[Report]],
    longest_s: float,
    scorer: LinkScorer,
    tell_progress: Callable[[float], None],
) -> list[Suggestion]:
    """Try a link from one camera to each of the others. Each camera's reports must be in time order."""
    origin = _Origin(reports_by_camera[camera], scorer)
    suggestions = []
    for tried, (other_camera, later) in enumerate(reports_by_camera.items(), 1):
        if other_camera != camera:
            suggestion = origin.try_link(later, longest_s)
            if suggestion:
                suggestions.append(suggestion)
        tell_progress(tried / len(reports_by_camera))
    return suggestions


class _Origin:
    """The camera that links are tried from. It builds its reports' templates once, for all those links."""

    def __init__(self, reports: Sequence[Report], scorer: LinkScorer) -> None:
        self._reports = reports
        self._scorer = scorer
        self._gallery_item = gallery_cache()

    def _score(self, link: Link, later: Sequence[Report]) -> tuple[LinkVersion, list[Pair]]:
        """Score a link's pairs, and return them with the version that it would learn from them."""
        scorer = self._scorer
        cameras = scorer.measure_cameras(_newest_crops(self._reports), _newest_crops(later))
        version = LinkVersion(scorer.with_cameras(cameras), link.bound_s, trusted=False)
        pairs = list(score_link(link, version, self._reports, later, self._gallery_item))
        if not pairs:
            return version, pairs
        mixture = fit_mixture(as_unlabelled(PairTable.of(pairs), link.bound_s, scorer.model))
        return replace(version, scorer=version.scorer.with_weights(mixture.weights)), pairs

    def try_link(self, later: Sequence[Report], longest_s: float) -> Suggestion | None:
        """Suggest a link to another camera, if the matches with its reports have a peak in travel time."""
        earlier = self._reports
        if not earlier or not later:
            return None
        link = Link.model_validate(
            {"from": earlier[0].camera, "to": later[0].camera, "max_travel_time_s": longest_s}
        )
        _, longest_us = link.bound_us
        last_arrival_us = earlier[-1].time_us + longest_us
        reachable = [report for report in later if earlier[0].time_us < report.time_us <= last_arrival_us]
        later = reachable[-TRIED_REPORTS:]

        version, pairs = self._score(link, later)
        decisions = decide(pairs, {link.key: version})
        arrivals = [
            (report.time_us, BestCandidate.of(decisions.get(report.id, UNMATCHED))) for report in later
        ]
        sample = take_sample(link, version.trusted, arrivals, [report.time_us for report in earlier])
        if not has_peak(sample, link.bound_s):
            return None

        # The median and the directions come from the trips of a usual time, as few of those are by chance.
        fit = fit_window(sample, link.bound_s)
        usual_from_s, usual_to_s = fit.usual_s
        earlier_by_id = {report.id: report for report in earlier}
        usual_earlier = []
        usual_later = []
        usual_times_s = []
        for report, (_, best) in zip(later, arrivals, strict=True):
            if best and usual_from_s <= best.travel_time_s <= usual_to_s:
                usual_earlier.append(earlier_by_id[best.report])
                usual_later.append(report)
                usual_times_s.append(best.travel_time_s)
        return Suggestion(
            link=link.key,
            matches=len(sample.matched_travel_s),
            reports=len(sample.times_us),
            median_s=round(float(np.median(usual_times_s)), 1),
            window_s=fit.window_s,
            usual_s=fit.usual_s,
            directions=(_direction(usual_earlier, earlier), _direction(usual_later, later)),
        )


def _newest_crops(reports: Sequence[Report]) -> list[bytes]:
    return [report.crops[0] for report in reports[-PROFILE_CROPS:]]


def _direction(matched: Sequence[Report], all_reports: Sequence[Report]) -> DirectionName | None:
    """Return the way that a link's vehicles go at a camera, if they go one way and its traffic does not."""
    counts = Counter(nearest_direction(report.heading_deg) for report in matched)
    commonest = max(counts, key=counts.__getitem__)

    def is_one_way(reports: Sequence[Report]) -> bool:
        return bool(
            np.mean([moves_towards(report.heading_deg, commonest) for report in reports]) >= ONE_WAY_SHARE
        )

    return commonest if is_one_way(matched) and not is_one_way(all_reports) else None


def cameras_between(direct: Suggestion, suggestions: Sequence[Suggestion]) -> tuple[str, ...]:
    """Return the cameras that a link skips, or none.

    It skips cameras if a route along quicker links joins its two ends in about the same time. The search is
    breadth first, so it finds the route with the fewest cameras.
    """
    origin, destination = direct.link
    shortest_s = (1 - SAME_ROAD_TOLERANCE) * direct.median_s
    longest_s = (1 + SAME_ROAD_TOLERANCE) * direct.median_s
    quicker_links = [suggestion for suggestion in suggestions if suggestion.median_s < direct.median_s]
    routes: deque[tuple[tuple[str, ...], float]] = deque([((origin,), 0.0)])
    while routes:
        cameras, route_s = routes.popleft()
        for leg in quicker_links:
            leg_from, leg_to = leg.link
            total_s = route_s + leg.median_s
            if leg_from != cameras[-1] or leg_to in cameras or total_s > longest_s:
                continue
            if leg_to != destination:
                routes.append(((*cameras, leg_to), total_s))
            elif total_s >= shortest_s:
                return cameras[1:]
    return ()


def as_toml(suggestions: Sequence[Suggestion], declared: Collection[LinkKey] = ()) -> str:
    """Write suggestions as site file tables. One that is declared, or skips cameras, is commented out."""
    tables = []
    for suggestion in suggestions:
        lines = [
            f"# {suggestion.matches} of {suggestion.reports} reports matched with confidence, "
            f"in about {suggestion.median_s:g} s."
        ]
        table = list(_table_lines(suggestion))
        reason = _reason_to_comment_out(suggestion, suggestions, declared)
        if reason:
            lines += [f"# {line}" for line in [reason, *table]]
        else:
            lines += table
        tables.append("\n".join(lines) + "\n")
    return "\n".join(tables)


def _reason_to_comment_out(
    suggestion: Suggestion, suggestions: Sequence[Suggestion], declared: Collection[LinkKey]
) -> str | None:
    if suggestion.link in declared:
        return "The site has this link already."
    skipped = cameras_between(suggestion, suggestions)
    if skipped:
        names = ", ".join(map(_toml_string, skipped))
        return f"That is the way by {names}. Declare it to bridge a miss there."
    return None


def _table_lines(suggestion: Suggestion) -> Iterator[str]:
    yield "[[links]]"
    for end, camera, direction in zip(("from", "to"), suggestion.link, suggestion.directions, strict=True):
        yield f"{end} = {_toml_string(camera)}"
        if direction:
            yield f'{end}_direction = "{direction}"'
    shortest_s, longest_s = suggestion.window_s
    yield f"travel_time_s = [{shortest_s:g}, {longest_s:g}]"

    # The usual times are rounded inwards, as a site file must keep them within the window.
    usual_from_s, usual_to_s = suggestion.usual_s
    usual_from_s = math.ceil(100 * usual_from_s) / 100
    usual_to_s = math.floor(100 * usual_to_s) / 100
    yield f"usual_travel_time_s = [{usual_from_s:g}, {usual_to_s:g}]"


def _toml_string(text: str) -> str:
    """Quote a string. JSON's quoting is valid TOML, except that TOML also escapes the delete character."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
