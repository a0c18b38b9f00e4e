"""When a link tries to learn a model. One lesson runs at a time, in a process that yields to all others."""

import logging
import multiprocessing
import os
import signal
import time
from contextlib import closing, suppress
from multiprocessing.process import BaseProcess

from resight.common.directions import DirectionName, heads
from resight.common.pool import end_with_parent
from resight.common.reports import Report
from resight.links.history import TrainingOutcome
from resight.site import Link, Site
from resight_service.operations.backlog import read_backlog
from resight_service.storage import StorageError, Store
from resight_service.storage.history import DAY_US
from resight_service.storage.links import LastTraining
from resight_service.telemetry.logs import name_role, set_up_logging

log = logging.getLogger(__name__)

FIRST_AFTER = 150  # reports. Each lesson waits for twice as many as the one before, or else for a day.
MAX_DOUBLINGS, MAX_UNREADY_DOUBLINGS = 8, 4
MATERIAL = 1000  # reports of each camera
BUSY_BACKLOG = 100  # at which none is begun
LOOK_S = 3.0


class SelfTrainingScheduler:
    def __init__(self, store: Store) -> None:
        self._leases, self._looked_at = store.leases("lessons"), time.monotonic()
        self._lesson: BaseProcess | None = None

    def tend(self, store: Store) -> None:
        if self._lesson and self._lesson.is_alive():
            self._leases.renew(["lessons"], evenly=False)
        elif time.monotonic() - self._looked_at > LOOK_S:
            self._looked_at = time.monotonic()
            if (link := due_link(store)) and self._leases.renew(["lessons"], evenly=False):
                self._begin(store, link)

    def close(self) -> None:
        if self._lesson:
            self._lesson.kill()
            self._lesson.join()
            with suppress(StorageError):
                self._leases.leave()

    def _begin(self, store: Store, link: Link) -> None:
        """It is counted first, so that a lesson which crashes is not begun over and over."""
        before, reached_us = store.links.last_trainings()[link.key], store.reports.newest_us(decided=True)
        begun = LastTraining(time_us=reached_us[link.to_camera], attempts=before.attempts + 1)
        store.links.put_training(link, begun)
        self._lesson = multiprocessing.get_context("spawn").Process(
            target=_run, args=(store.url, store.site, link)
        )
        self._lesson.start()


def due_link(store: Store) -> Link | None:
    """Of those that are due, the one whose last lesson is longest ago."""
    if not (links := [link for link in store.site.links if link.teaches_itself]):
        return None
    lessons, histories = store.links.last_trainings(), store.links.link_versions().histories
    reached_us = store.reports.newest_us(decided=True)
    new = store.reports.fresh_counts((link.to_camera, lessons[link.key].time_us + 1) for link in links)
    for link in sorted(links, key=lambda link: lessons[link.key].time_us):
        last, history = lessons[link.key], histories[link.key]
        doublings = min(
            last.attempts, MAX_DOUBLINGS if history.timings[-1].state == "ready" else MAX_UNREADY_DOUBLINGS
        )
        a_day_on = reached_us.get(link.to_camera, 0) - last.time_us > DAY_US
        if not history.model_pinned and new[link.to_camera, last.time_us + 1] >= FIRST_AFTER << (
            0 if a_day_on else doublings
        ):
            backlog = read_backlog(store.site, store.cameras, store.links, store.progress)
            return link if backlog.total < BUSY_BACKLOG else None
    return None


def train_link(store: Store, link: Link) -> TrainingOutcome:
    from resight.learning.self_training.train import TrainingData, self_train

    link_versions, last = store.links.link_versions(), store.links.last_trainings()[link.key]
    rules = link_versions.timelines[link.key].versions[-1]
    later = _last_reports(store, link.to_camera, link.to_direction, 2**59)
    earlier = _last_reports(store, link.from_camera, link.from_direction, later[-1].time_us if later else 0)
    reviews = store.ledger.all_reviews()
    claims = [one.confirmed for one in reviews.values() if one.confirmed and one.confirmed.link == link.key][
        :MATERIAL
    ]
    seen = {one.id: one for one in store.reports.whole(id for claim in claims for id in claim[:2])}
    confirmed = [
        (seen[claim.earlier], seen[claim.later]) for claim in claims if seen.keys() >= set(claim[:2])
    ]
    rejected = {(earlier_id, id) for id, review in reviews.items() for earlier_id in review.rejected}
    later = [one for one in later if not (one.id in reviews and reviews[one.id].continues_none)]

    lesson = self_train(TrainingData(earlier, later, rules.window_s, confirmed, rejected), rules.scorer)
    outcome = TrainingOutcome(
        reason=lesson.reason,
        same_pairs=lesson.same_pairs,
        held_back=lesson.held_out,
        current_figure=lesson.current_figure,
        new_figure=lesson.new_figure,
    )
    if lesson.model:
        store.links.use_learned_model(link, lesson.model, outcome, link_versions.histories[link.key])
    store.links.put_training(link, last.model_copy(update={"outcome": outcome}))
    return outcome


def _last_reports(store: Store, camera: str, direction: DirectionName | None, until_us: int) -> list[Report]:
    reports = store.reports.whole(
        store.reports.fresh_ids(camera, (0, until_us), MATERIAL * (2 if direction else 1))
    )
    return [one for one in reports if heads(one.heading_deg, direction)][-MATERIAL:]


def _run(url: str, site: Site, link: Link) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the builder hears Ctrl-C too, and ends it
    os.nice(19)
    end_with_parent()
    name_role("lesson")
    set_up_logging()
    try:
        with closing(Store(url, site)) as store:
            log.info("Link %r to %r: %s", *link.key, train_link(store, link).reason)
    except Exception:
        log.exception("The lesson of link %r to %r failed", *link.key)
