"""Prints the demo's matches as they are made, each checked against the simulation's truth."""

from resight.common.times import to_datetime
from resight.simulation.road import Road
from resight.simulation.traffic import TrueCrossing
from resight_service.operations.site_operations import Operations
from resight_service.storage import Store
from resight_service.storage.records import DecisionChanged, Record


class MatchPrinter:
    """A reader of the event log that prints each match on the simulated road, and counts the right ones."""

    def __init__(self, road: Road, store: Store) -> None:
        self._road = road
        self._store = store
        self._operations = Operations(store)
        self._last_event_number = 0
        self._is_right: dict[str, bool] = {}  # for each current match, by the id of its later report

    def catch_up(self) -> bool:
        """Print the matches made since the last call. Return True if no more will come."""
        # The backlog is read first, so that no event can come between the last read and the end.
        is_finished = self._operations.backlog().total == 0
        for event in self._store.events.since(self._last_event_number):
            change = event.change
            if isinstance(change, DecisionChanged) and change.record.camera in self._road.crossings:
                self._print_change(change)
            self._last_event_number = event.number
        return is_finished

    def summary(self) -> str:
        matches = len(self._is_right)
        right = sum(self._is_right.values())
        trips = self._road.trips
        return f"Simulated: {matches} matches, {right} of them right, of {trips} trips between cameras."

    def _print_change(self, change: DecisionChanged) -> None:
        record = change.record
        decision = record.decision
        earlier_id = decision.matched_report
        if earlier_id == change.previous.matched_report:
            return
        time_of_day = f"{to_datetime(record.time_us):%H:%M:%S}"
        if record.id in self._is_right:
            del self._is_right[record.id]
            print(f"{time_of_day}  withdrawn: the match at {record.camera}", flush=True)
        if not earlier_id:
            return

        earlier = self._true_crossing(self._store.reports.get([earlier_id])[earlier_id])
        later = self._true_crossing(record)
        is_right = earlier is not None and later is not None and earlier.number == later.number
        self._is_right[record.id] = is_right
        description = later.vehicle.description if later else "no vehicle"
        print(
            f"{time_of_day}  matched {decision.matched_camera} -> {record.camera} "
            f"in {decision.travel_time_s:4.1f} s, probability {decision.probability:.2f}  "
            f"{'right' if is_right else 'WRONG'}: {description}",
            flush=True,
        )

    def _true_crossing(self, record: Record) -> TrueCrossing | None:
        return self._road.identify(record.camera, to_datetime(record.time_us))
