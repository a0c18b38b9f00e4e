"""Why two stored reports scored as they did."""

from resight.appearance.evidence import Evidence
from resight_service.storage import Store


def find_evidence(store: Store, later_id: str, earlier_id: str) -> Evidence | None:
    """Score a stored pair again. The result is None if it was never scored, or its crops have expired."""
    pairs = store.ledger.incoming([later_id])[later_id]
    pair = next((pair for pair in pairs if pair.earlier == earlier_id), None)
    if not pair or not pair.model:
        return None
    reports = {report.id: report for report in store.reports.whole([earlier_id, later_id])}
    if len(reports) < 2:
        return None
    scorer = store.links.from_files[pair.link].scorer.with_model(store.links.model(pair.model))
    return scorer.explain(reports[earlier_id], reports[later_id])
