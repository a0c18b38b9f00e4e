"""Undoing what some reports did to the others, which deleting them and setting them aside share."""

from collections.abc import Collection

from resight.analytics.conditions import STEP_US
from resight.association.reviews import Review
from resight.association.revision import Revision, revise
from resight.links.schedule import horizon_us
from resight_service.storage import Store, Transaction
from resight_service.storage.records import Record


def reviews_naming(store: Store, gone: Collection[str]) -> list[str]:
    """Return the reports whose review names any of these."""
    reviews = store.ledger.all_reviews()
    return [later for later, review in reviews.items() if _review_without(gone, review) != review]


def revise_without(
    store: Store, transaction: Transaction, gone: set[str], reviewed: Collection[str]
) -> Revision:
    """Revise the decisions and reviews that rested on some reports. `reviewed` is from `reviews_naming`."""
    ledger = store.ledger
    reviews = {later: _review_without(gone, review) for later, review in ledger.reviews(reviewed).items()}
    affected = gone.union(reviews)
    for claimants in ledger.claimants(gone).values():
        affected.update(claimants)
    timelines = store.links.link_versions().timelines
    revision = revise(ledger, affected, pairs=[], timelines=timelines, new_reviews=reviews, deleted=gone)
    ledger.put_revision(transaction, revision, gone)
    return revision


def rewind_times(store: Store, transaction: Transaction, records: Collection[Record]) -> None:
    """Take back the times that these reports had moved on: their cameras', and those of the links to them."""
    rewound_us = store.reports.rewind_newest(transaction, records)
    decided_us = store.reports.newest_us(decided=True) if rewound_us else {}
    for camera, newest_us in rewound_us.items():
        for link in store.site.links_to(camera):
            time_us = horizon_us(link, decided_us.get(link.from_camera, 0), newest_us, store.site.lateness_s)
            store.links.rewind_checks(transaction, link, time_us)
            # One step further, so that the condition at the horizon is worked out again.
            store.conditions.rewind(transaction, link.key, max(0, time_us // STEP_US - 1) * STEP_US)


def _review_without(gone: Collection[str], review: Review) -> Review:
    confirmed = review.confirmed
    if confirmed and confirmed.earlier in gone:
        confirmed = None
    return Review(
        confirmed=confirmed,
        rejected=tuple(earlier for earlier in review.rejected if earlier not in gone),
        continues_none=review.continues_none,
        overruled=tuple(claim for claim in review.overruled if claim.earlier not in gone),
    )
