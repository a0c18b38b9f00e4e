"""Sites and observations for the statistics' tests, from matches that are given rather than found.

Cameras have one-letter names, so "ab" is the link from a to b. A journey is a list of (camera, time_s).
"""

from datetime import datetime

from resight.analytics.observations import Observations
from resight.association.assignment import UNMATCHED, Candidate, Decision
from resight.common.reports import Report
from resight.common.times import to_microseconds
from resight.site import Site

SECOND = 1_000_000


def site_of(*links, window_s=(10, 600), bridges=(), **camera_settings):
    """Return a site whose links are 500 m long, and whose bridging links are as long as two of them."""
    camera_ids = dict.fromkeys(camera for link in links for camera in link)
    cameras = [{"id": camera_id, **camera_settings} for camera_id in camera_ids]

    def link_table(link, length_m):
        from_camera, to_camera = link
        return {"from": from_camera, "to": to_camera, "travel_time_s": window_s, "length_m": length_m}

    tables = [link_table(link, 500) for link in links] + [link_table(link, 1000) for link in bridges]
    return Site.model_validate({"cameras": cameras, "links": tables})


def observe(site, journeys, watched=None, status_on=lambda link_key: "matched"):
    """Make a report for each step of each journey.

    Wherever a link allows a step to match the one before, `status_on` gives its decision's status.
    """
    reports = []
    decisions = {}
    for number, journey in enumerate(journeys):
        for step, (camera, time_s) in enumerate(journey):
            report = Report(id=f"{number}-{step}", camera=camera, time_us=round(time_s * SECOND), crops=())
            reports.append(report)
            decisions[report.id] = UNMATCHED
            if step == 0:
                continue
            earlier_camera, earlier_s = journey[step - 1]
            link = site.links_by_key.get((earlier_camera, camera))
            if link and time_s - earlier_s <= link.travel_time_s[1]:
                decisions[report.id] = _decision(status_on(link.key), f"{number}-{step - 1}", earlier_camera)
    return Observations.from_reports(site, reports, decisions, watched or {})


def _decision(status, earlier_id, earlier_camera):
    if status == "matched":
        return Decision(status="matched", matched_report=earlier_id)
    if status == "ambiguous":
        candidate = Candidate(report="x", camera=earlier_camera, probability=0.5, travel_time_s=1)
        return Decision(status="ambiguous", candidates=(candidate,))
    return UNMATCHED


def repeated(journeys, starts_s):
    """Return a copy of the journeys for each start time."""
    copies = []
    for start_s in starts_s:
        for journey in journeys:
            copies.append([(camera, start_s + time_s) for camera, time_s in journey])
    return copies


def span_of(start, end):
    return to_microseconds(datetime.fromisoformat(start)), to_microseconds(datetime.fromisoformat(end))
