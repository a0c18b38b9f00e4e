"""Why two stored reports scored as they did."""

from dataclasses import replace

from resight.appearance.evidence import Evidence
from resight.appearance.scorer import evidence_for
from resight_service.storage import Store


def find_evidence(store: Store, later: str, earlier: str) -> Evidence | None:
    """None if they were never compared, or their crops have expired."""
    pair = next((one for one in store.ledger.incoming([later])[later] if one.earlier == earlier), None)
    reports = {one.id: one for one in store.reports.whole([earlier, later])} if pair else {}
    if not pair or not pair.model or len(reports) < 2:
        return None
    rules = store.links.link_versions().timelines[pair.link].at(pair.later_time_us)
    if rules.model.id != pair.model:  # a late report, whose version is no longer kept
        rules = replace(rules, model=store.links.model(pair.model), descriptors=None)
    return evidence_for(rules, reports[earlier].crops, reports[later].crops)
