"""Why two stored reports scored as they did."""

from resight.appearance.evidence import Evidence
from resight_service.storage.ledger import RedisLedger
from resight_service.storage.links import Links
from resight_service.storage.reports import Reports


def find_evidence(
    ledger: RedisLedger, links: Links, reports: Reports, later_id: str, earlier_id: str
) -> Evidence | None:
    """Score a stored pair again. The result is None if it was never scored, or its crops have expired."""
    pairs = ledger.incoming([later_id])[later_id]
    pair = next((pair for pair in pairs if pair.earlier == earlier_id), None)
    if not pair or not pair.model:
        return None
    reports_by_id = {report.id: report for report in reports.with_crops([earlier_id, later_id])}
    if len(reports_by_id) < 2:
        return None
    scorer = links.link_versions().timelines[pair.link].at(pair.later_time_us).scorer
    if scorer.id != pair.model:  # the report is waiting to be scored again
        scorer = links.site_file_versions[pair.link].scorer.with_model(links.model(pair.model))
    return scorer.explain(reports_by_id[earlier_id], reports_by_id[later_id])
