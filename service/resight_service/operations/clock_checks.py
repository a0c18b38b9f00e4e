"""Finding the live cameras whose clocks are wrong, and setting their reports aside."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from resight.analytics.conditions import Condition
from resight.association.assignment import Decision
from resight.common.times import DAY_US
from resight.links.clocks import (
    RUN,
    STRAY_WAIT_US,
    Arrival,
    CameraClock,
    LinkEvidence,
    Surroundings,
    judge,
    median_delay_us,
    needs_all_arrivals,
    old_strays,
)
from resight.site import Link
from resight.site.link import LinkKey
from resight_service.operations.withdrawal import reviews_naming, revise_without, rewind_times
from resight_service.storage import Store, Transaction
from resight_service.storage.records import CameraStateChanged
from resight_service.telemetry.clock import wall_time_us

CHUNK = 200  # reports at a time
TRAVEL_CHANGE = 0.1  # of a link's travel time, that is worth storing again

log = logging.getLogger(__name__)


def clock_warnings(clock: CameraClock) -> list[str]:
    """Return what a camera's health says of its clock."""
    if clock.error_us:
        side = "ahead" if clock.error_us > 0 else "behind"
        return [
            f"its clock is {abs(clock.error_us) / 1e6:.0f} s {side}, so its reports are not matched or "
            "counted: set its clock, or its clock_offset_s"
        ]
    if clock.usual_delay_us < -clock.tolerance_us:
        return [f"its clock is {-clock.usual_delay_us / 1e6:.0f} s ahead of the service's: check both"]
    return []


class ClockChecks:
    """The checks of the gateway cameras' clocks. Any number of processes may make them at once."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._judged: dict[str, Arrival] = {}  # each camera's newest, so that a silent one costs nothing
        self._strays_sought_us: dict[str, int] = {}  # by camera, the newest arrival at the time

    def check(self) -> None:
        store = self._store
        cameras = [camera.id for camera in store.site.cameras_of_kind("gateway") if camera.check_clock]
        clocks = store.clocks.get(store.clocks.known_cameras())
        for camera in clocks.keys() - set(cameras):
            self._stop_checking(camera, clocks[camera])

        newest = {camera: some for camera, some in store.clocks.arrivals(cameras, RUN).items() if some}
        with_news = [camera for camera in newest if newest[camera][-1] != self._judged.get(camera)]
        if not with_news:
            return
        assessments = store.conditions.get(store.site.links_by_key)
        conditions = {link: assessment.condition for link, assessment in assessments.items()}
        for camera in with_news:
            clock = clocks.get(camera)
            around = Surroundings(
                other_errors_us=partial(_other_errors_us, camera, clocks, newest),
                link_evidence=partial(self._link_evidence, camera, clock, conditions),
            )
            if self._check_camera(camera, clock, newest[camera], around, conditions):
                self._judged[camera] = newest[camera][-1]
            if clock:
                self._set_old_strays_aside(camera, newest[camera][-1].arrived_us)
        store.clocks.trim_arrivals(with_news)

    def _check_camera(
        self,
        camera: str,
        before: CameraClock | None,
        arrivals: Sequence[Arrival],
        around: Surroundings,
        conditions: Mapping[LinkKey, Condition],
    ) -> bool:
        """Judge a clock, and act on it. The result is False if that must be done again."""
        if before and before.needs_sweep:  # the process that found it wrong has not finished
            self._sweep(camera, before)
            return False
        if needs_all_arrivals(before, arrivals):
            arrivals = self._store.clocks.arrivals([camera])[camera]
        clock = judge(before, arrivals, around)
        if clock is None:
            return True
        if not clock.error_us and arrivals and clock.is_on_time(arrivals):
            clock = self._with_travel_times(camera, clock, conditions)
        if clock != before and not self._put(camera, before, clock):
            return False
        return not clock.needs_sweep or self._sweep(camera, clock)

    def _put(self, camera: str, before: CameraClock | None, clock: CameraClock) -> bool:
        """Store a clock, with an event and a line in the log if it has gone wrong or come right."""
        store = self._store
        if bool(clock.error_us) == bool(before and before.error_us):
            return store.clocks.put(camera, before, clock, event=None)

        health = store.cameras.health([camera])[camera]
        health.clock_error_s = round(clock.error_us / 1e6, 1) or None
        health.warnings += clock_warnings(clock)
        event = CameraStateChanged(
            camera=camera, health=health, previous_state=health.state, wall_time_us=wall_time_us()
        )
        if not store.clocks.put(camera, before, clock, event):
            return False
        if clock.error_us:
            log.warning("Camera %r: %s", camera, *clock_warnings(clock))
        else:
            log.info("Camera %r: its reports count again", camera)
        return True

    def _stop_checking(self, camera: str, clock: CameraClock) -> None:
        right = clock.model_copy(update={"error_us": 0, "changed_us": wall_time_us()})
        if self._put(camera, clock, right):
            self._store.clocks.forget(camera)

    def _sweep(self, camera: str, clock: CameraClock) -> bool:
        """Set aside the reports that came after the clock went wrong, and before that was known."""
        store = self._store
        ids = [
            arrival.id
            for arrival in store.clocks.arrivals([camera])[camera]
            if arrival.arrived_us >= clock.changed_us and clock.side(arrival) * clock.error_us > 0
        ]
        for start in range(0, len(ids), CHUNK):
            store.ledger.transact(partial(self._set_aside, ids[start : start + CHUNK]))
        return self._put(camera, clock, clock.model_copy(update={"needs_sweep": False}))

    def _set_old_strays_aside(self, camera: str, arrived_us: int) -> None:
        """Left in, one such report would stretch each default period back to its time."""
        if arrived_us - self._strays_sought_us.get(camera, 0) < STRAY_WAIT_US:
            return
        store = self._store
        strays = old_strays(store.clocks.arrivals([camera])[camera])
        ids = [
            stray.id
            for stray in strays
            if 0
            < store.link_data.count(camera, stray.time_us - DAY_US, stray.time_us + DAY_US)
            <= len(strays)
        ]
        if ids:
            store.ledger.transact(partial(self._set_aside, ids))
        self._strays_sought_us[camera] = arrived_us

    def _set_aside(self, ids: Sequence[str], transaction: Transaction) -> None:
        store = self._store
        records = [record for record in store.reports.get(ids).values() if not record.wrong_clock]
        if not records:
            return
        ids = [record.id for record in records]
        gone = set(ids)
        rewind_times(store, transaction, records)
        revise_without(store, transaction, gone, reviews_naming(store, gone))
        partners = store.ledger.drop_from_partners(transaction, records)
        store.catalogue.taint(transaction, gone | partners)
        store.ledger.drop_pairs(transaction, ids)
        store.ledger.withdraw(transaction, records)
        store.ledger.drop_claims(transaction, ids)
        for record in records:
            store.reports.set_aside(transaction, record)
            marked = record.model_copy(update={"wrong_clock": True})
            store.ledger.put_decision(transaction, marked, Decision(status="unmatched"))
        store.links.outdate_scoring(transaction)

    def _links_of(self, camera: str) -> list[Link]:
        site = self._store.site
        return [*site.links_from(camera), *site.links_to(camera)]

    def _with_travel_times(
        self, camera: str, clock: CameraClock, conditions: Mapping[LinkKey, Condition]
    ) -> CameraClock:
        stored_s = dict(clock.travel_s)
        travel_s = {}
        for link in self._links_of(camera):
            condition = conditions[link.key]
            now_s = condition.median_s if condition.state == "slow" else condition.usual_s
            if now_s:
                is_alike = abs(stored_s.get(link.key, 0) - now_s) < TRAVEL_CHANGE * now_s
                travel_s[link.key] = stored_s[link.key] if is_alike else now_s
        return clock.model_copy(update={"travel_s": tuple(travel_s.items())})

    def _link_evidence(
        self,
        camera: str,
        clock: CameraClock | None,
        conditions: Mapping[LinkKey, Condition],
        run: Sequence[Arrival],
    ) -> list[LinkEvidence]:
        usual_s = dict(clock.travel_s) if clock else {}
        links = [link for link in self._links_of(camera) if link.key in usual_s]
        return [
            evidence
            for link in links
            for evidence in self._evidence_of(link, camera, usual_s[link.key], conditions[link.key], run)
        ]

    def _evidence_of(
        self, link: Link, camera: str, usual_s: float, condition: Condition, run: Sequence[Arrival]
    ) -> Iterator[LinkEvidence]:
        """Yield what a link made of the reports whose trips are over and decided, if there are any."""
        store = self._store
        is_first = camera == link.from_camera
        usual_us = round(1e6 * usual_s)
        decided_us = store.reports.newest_us(decided=True)
        first_decided_us, second_decided_us = (decided_us.get(end, 0) for end in link.key)
        until_us = min(first_decided_us, second_decided_us - (3 * usual_us if is_first else 0))
        times_us = {one.id: one.time_us for one in run[-CHUNK:] if one.time_us <= until_us}
        if not times_us:
            return

        start_us = min(times_us.values())
        end_us = max(times_us.values())
        if is_first:
            departed = (start_us, end_us)
            arrived = (start_us + usual_us, end_us + usual_us)
            trips = store.conditions.trips(link.key, (start_us, end_us + link.bound_us[1]))
            gains_s = [trip.travel_s - usual_s for trip in trips if trip.earlier in times_us]
        else:
            departed = (start_us - usual_us, end_us - usual_us)
            arrived = (start_us, end_us)
            trips = store.conditions.trips(link.key, arrived)
            gains_s = [usual_s - trip.travel_s for trip in trips if trip.later in times_us]

        # Both ends must have had the traffic, or an outage of the other camera would look like a wrong clock.
        expected_trips = []
        for end, span, rate in (
            (link.start, departed, condition.usual_departure_rate),
            (link.end, arrived, condition.usual_match_rate),
        ):
            passes = end.admitted(store.conditions.passes(end.camera, span))
            count = sum(end.camera != camera or report.id in times_us for report in passes)
            expected_trips.append(count * (rate or 0))
        yield LinkEvidence(gains_s, min(expected_trips))


def _other_errors_us(
    camera: str,
    clocks: Mapping[str, CameraClock],
    newest: Mapping[str, Sequence[Arrival]],
    run: Sequence[Arrival],
) -> list[int]:
    return [
        (clocks[other].usual_delay_us if other in clocks else 0) - median_delay_us(arrivals[-1:])
        for other, arrivals in newest.items()
        if other != camera and arrivals[-1].arrived_us >= run[0].arrived_us
    ]
