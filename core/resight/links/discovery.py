"""Which cameras share traffic, from their reports alone."""

import json
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from resight.appearance.scorer import LinkScorer
from resight.association.assignment import UNMATCHED
from resight.association.link_version import LinkVersion
from resight.association.revision import decide
from resight.common.directions import DirectionName, heads, nearest_direction
from resight.common.reports import Report
from resight.links.fitting import fit_window, has_peak
from resight.links.sample import BestCandidate, take_sample
from resight.links.step import score_link
from resight.site import Link
from resight.site.link import LinkKey

REPORTS = 200  # of the later camera, that a pair of cameras is tried on
ONE_WAY = 0.9  # of a link's vehicles must go one way, and of its camera's fewer, for a direction to be named
SAME_WAY = 0.25  # by how much the time along other links may differ, for that to be the same road


class Suggestion(NamedTuple):
    link: LinkKey
    matches: int
    reports: int
    median_s: float
    window_s: tuple[float, float]
    usual_s: tuple[float, float]
    directions: tuple[DirectionName | None, DirectionName | None]


def links_from(
    camera: str,
    seen: Mapping[str, Sequence[Report]],
    longest_s: float,
    scorer: LinkScorer,
    tell: Callable[[float], None],
) -> list[Suggestion]:
    found = []
    for done, (other, later) in enumerate(seen.items(), 1):
        if other != camera and (suggestion := _try_link(seen[camera], later, longest_s, scorer)):
            found.append(suggestion)
        tell(done / len(seen))
    return found


def _try_link(
    earlier: Sequence[Report], later: Sequence[Report], longest_s: float, scorer: LinkScorer
) -> Suggestion | None:
    """Each camera's reports are in time order. Only matches that bunch in travel time count as a link."""
    if not earlier or not later:
        return None
    link = Link.model_validate(
        {"from": earlier[0].camera, "to": later[0].camera, "max_travel_time_s": longest_s}
    )
    reachable = [
        one for one in later if earlier[0].time_us < one.time_us <= earlier[-1].time_us + link.bound_us[1]
    ]
    later, rules = reachable[-REPORTS:], LinkVersion(scorer, link.bound_s, trusted=False)
    decisions = decide(score_link(link, rules, earlier, later), {link.key: rules})
    leads = [BestCandidate.of(decisions.get(one.id, UNMATCHED)) for one in later]
    arrivals = [(one.time_us, lead) for one, lead in zip(later, leads, strict=True)]
    sample = take_sample(link, False, arrivals, [one.time_us for one in earlier])
    if not has_peak(sample, link.bound_s):
        return None
    window_s, usual_s = fit_window(sample, link.bound_s)
    usual = [
        (lead, one)
        for lead, one in zip(leads, later, strict=True)
        if lead and usual_s[0] <= lead.travel_time_s <= usual_s[1]
    ]
    median_s, by_id = (
        float(np.median([lead.travel_time_s for lead, _ in usual])),
        {one.id: one for one in earlier},
    )
    return Suggestion(
        link.key,
        len(sample.found_s),
        len(sample.times_us),
        round(median_s, 1),
        window_s,
        usual_s,
        (
            _direction([by_id[lead.report] for lead, _ in usual], earlier),
            _direction([one for _, one in usual], later),
        ),
    )


def as_toml(suggestions: Sequence[Suggestion], declared: Collection[LinkKey] = ()) -> str:
    """A link is commented out if it is declared already, or only repeats a way along others."""
    tables = []
    for one in suggestions:
        note = (
            f"# {one.matches} of {one.reports} reports matched with confidence, in about {one.median_s:g} s."
        )
        lines = list(_lines(one))
        if one.link in declared:
            note += "\n# The site has this link already."
            lines = [f"# {line}" for line in lines]
        elif way := cameras_between(one, suggestions):
            note += f"\n# That is the way by {', '.join(map(_text, way))}. Declare it to bridge a miss there."
            lines = [f"# {line}" for line in lines]
        tables.append("\n".join([note, *lines, ""]))
    return "\n".join(tables)


def cameras_between(long: Suggestion, suggestions: Sequence[Suggestion]) -> tuple[str, ...]:
    """On a way along quicker links that takes about as long, if there is one."""
    ways: list[tuple[tuple[str, ...], float]] = [((long.link[0],), 0.0)]
    while ways:
        cameras, so_far_s = ways.pop(0)
        for step in suggestions:
            total_s = so_far_s + step.median_s
            goes_on = step.link[0] == cameras[-1] and step.link[1] not in cameras
            if goes_on and step.median_s < long.median_s and total_s <= (1 + SAME_WAY) * long.median_s:
                if step.link[1] != long.link[1]:
                    ways.append(((*cameras, step.link[1]), total_s))
                elif total_s >= (1 - SAME_WAY) * long.median_s:
                    return cameras[1:]
    return ()


def _direction(matched: Sequence[Report], everything: Sequence[Report]) -> DirectionName | None:
    commonest = Counter(nearest_direction(one.heading_deg) for one in matched).most_common(1)[0][0]
    own, overall = (
        np.mean([heads(one.heading_deg, commonest) for one in some]) for some in (matched, everything)
    )
    return commonest if own >= ONE_WAY > overall else None


def _lines(one: Suggestion) -> Iterator[str]:
    yield "[[links]]"
    for end, camera, direction in zip(("from", "to"), one.link, one.directions, strict=True):
        yield f"{end} = {_text(camera)}"
        if direction:
            yield f'{end}_direction = "{direction}"'
    yield "travel_time_s = [{:g}, {:g}]".format(*one.window_s)
    low_s, high_s = math.ceil(100 * one.usual_s[0]) / 100, math.floor(100 * one.usual_s[1]) / 100  # inwards
    yield f"usual_travel_time_s = [{low_s:g}, {high_s:g}]"


def _text(name: str) -> str:
    """JSON's strings are TOML's too, but for the delete character."""
    return json.dumps(name, ensure_ascii=False).replace("\x7f", "\\u007f")
