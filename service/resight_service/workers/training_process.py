"""Runs one attempt at self-training on a link's stored reports, in a process of the lowest priority."""

import logging
import os
import signal
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from resight.association.reviews import Review
from resight.common.pool import end_with_parent
from resight.common.reports import Report
from resight.links.history import TrainingOutcome
from resight.site import Link, Site
from resight.site.link_end import LinkEnd
from resight_service.storage import Store
from resight_service.telemetry.logs import name_role, set_up_logging

log = logging.getLogger(__name__)

MAX_REPORTS = 1000  # of each camera
MAX_CONFIRMED_PAIRS = 1000
LOG_ROLE = "lesson"  # the `role` field of JSON log lines, on which a collector may filter
_LOWEST_PRIORITY = 19
_END_OF_TIME_US = 2**59


def run_training_process(redis_url: str, data_dir: Path | None, site: Site, link: Link) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the builder gets Ctrl-C too, and ends this process
    os.nice(_LOWEST_PRIORITY)
    end_with_parent()
    name_role(LOG_ROLE)
    set_up_logging()
    try:
        with closing(Store(redis_url, site, data_dir)) as store:
            outcome = train_link(store, link)
            log.info("Link %r to %r: %s", link.from_camera, link.to_camera, outcome.reason)
    except Exception:
        log.exception("The self-training of link %r to %r failed", link.from_camera, link.to_camera)


def train_link(store: Store, link: Link) -> TrainingOutcome:
    """Try to learn a model for the link, put it to use if it is better, and store the outcome."""
    # The builder imports this module too, and should not load the training libraries.
    from resight.learning.self_training.train import TrainingData, self_train

    link_versions = store.links.link_versions()
    last_training = store.links.last_trainings()[link.key]
    version = link_versions.timelines[link.key].versions[-1]

    later = _newest_reports(store, link.end, _END_OF_TIME_US)
    last_arrival_us = later[-1].time_us if later else 0
    earlier = _newest_reports(store, link.start, last_arrival_us)
    reviews = store.ledger.all_reviews()
    newcomer_ids = {report_id for report_id, review in reviews.items() if review.continues_none}
    data = TrainingData(
        earlier=earlier,
        later=[report for report in later if report.id not in newcomer_ids],
        window_s=version.window_s,
        confirmed=_confirmed_pairs(store, link, reviews),
        rejected=_rejected_pairs(reviews),
    )

    result = self_train(data, version.scorer)
    outcome = TrainingOutcome(
        reason=result.reason,
        same_pairs=result.same_pairs,
        held_back=result.held_out,
        current_figure=result.current_figure,
        new_figure=result.new_figure,
    )
    if result.model:
        store.links.use_learned_model(link, result.model, outcome, link_versions.histories[link.key])
    store.links.put_training(link, last_training.model_copy(update={"outcome": outcome}))
    return outcome


def _newest_reports(store: Store, end: LinkEnd, until_us: int) -> list[Report]:
    """Return the newest reports at a link's end, with their crops, in time order."""
    report_ids = store.reports.fresh_ids(end.camera, (0, until_us), end.reports_to_read(MAX_REPORTS))
    reports = [report for report in store.reports.with_crops(report_ids) if end.admits(report)]
    return reports[-MAX_REPORTS:]


def _confirmed_pairs(store: Store, link: Link, reviews: Mapping[str, Review]) -> list[tuple[Report, Report]]:
    """Return the link's pairs that a person has confirmed, and whose reports both still have crops."""
    all_claims = [review.confirmed for review in reviews.values() if review.confirmed]
    claims = [claim for claim in all_claims if claim.link == link.key][:MAX_CONFIRMED_PAIRS]
    report_ids = []
    for claim in claims:
        report_ids += [claim.earlier, claim.later]
    reports = {report.id: report for report in store.reports.with_crops(report_ids)}

    pairs = []
    for claim in claims:
        if claim.earlier in reports and claim.later in reports:
            pairs.append((reports[claim.earlier], reports[claim.later]))
    return pairs


def _rejected_pairs(reviews: Mapping[str, Review]) -> set[tuple[str, str]]:
    """Return the earlier and later ids of the pairs that a person has rejected."""
    pairs: set[tuple[str, str]] = set()
    for later_id, review in reviews.items():
        pairs.update((earlier_id, later_id) for earlier_id in review.rejected)
    return pairs
