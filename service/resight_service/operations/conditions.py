"""The links' conditions as they stand now."""

from resight.analytics.conditions import Condition, is_out_of_date, without_recent_figures
from resight.site.link import LinkKey
from resight_service.storage import Store
from resight_service.storage.records import Assessment


def present_conditions(
    store: Store, assessments: dict[LinkKey, Assessment], now_us: int
) -> dict[LinkKey, Condition]:
    """Return the links' conditions. They move on by camera time, which stands still when a camera dies.

    A link of old footage keeps the condition that it ended in, for as long as its reports are kept.
    """
    last_cameras = {to_camera for _, to_camera in assessments}
    live_cameras = store.history.live_cameras(last_cameras, now_us)
    report_counts = store.reports.counts(last_cameras)
    clocks = store.clocks.get({camera for link in assessments for camera in link})
    wrong_clocks = {camera for camera, clock in clocks.items() if clock.error_us}
    conditions = {}
    for link, assessment in assessments.items():
        _, to_camera = link
        is_old = is_out_of_date(assessment.time_us, now_us, store.site.lateness_s)
        has_lapsed = (is_old and to_camera in live_cameras) or not report_counts[to_camera]
        is_known = not has_lapsed and wrong_clocks.isdisjoint(link)
        conditions[link] = assessment.condition if is_known else without_recent_figures(assessment.condition)
    return conditions
