"""Giving each operation the stores that it needs."""

from collections.abc import Callable

from resight_service.operations.backlog import Backlog, read_backlog
from resight_service.operations.clock_checks import ClockChecks
from resight_service.operations.erasure import Erasure
from resight_service.operations.eviction import Eviction
from resight_service.operations.evidence import PairEvidence, find_evidence
from resight_service.operations.intake import Intake
from resight_service.operations.moving import Moving
from resight_service.operations.picture_checks import PictureChecks
from resight_service.operations.removal import Removal
from resight_service.operations.retention import Retention
from resight_service.operations.reviews import Reviews
from resight_service.operations.validations import Validating
from resight_service.operations.watches import Watches
from resight_service.storage import Store
from resight_service.telemetry.clock import wall_time_us


class Operations:
    """The operations on one site's stores.

    A role builds one for each site file that it takes up, and keeps it: eviction has state between calls.
    """

    def __init__(self, store: Store, now_us: Callable[[], int] = wall_time_us) -> None:
        self.store = store
        self.removal = Removal(
            arrivals=store.arrivals,
            crops=store.crops,
            ledger=store.ledger,
            reports=store.reports,
            signatures=store.signatures,
            templates=store.templates,
        )
        eviction = Eviction(
            site=store.site,
            arrivals=store.arrivals,
            dead_letters=store.dead_letters,
            links=store.links,
            memory=store.memory,
            reports=store.reports,
            removal=self.removal,
            storage_health=store.storage_health,
        )
        self.intake = Intake(
            arrivals=store.arrivals,
            crops=store.crops,
            disk=store.disk,
            plate_secret=store.plate_secret,
            reports=store.reports,
            eviction=eviction,
            now_us=now_us,
        )
        self.watches = Watches(store)
        self.retention = Retention(store, self.removal, eviction, self.watches)
        self.erasure = Erasure(store, self.removal, self.watches)
        self.moving = Moving(store, store.segments) if store.segments else None
        self.picture_checks = PictureChecks(store.picture_warnings)
        self.clock_checks = ClockChecks(store)
        self.validating = Validating(store, self.retention)
        self.reviews = Reviews(
            site=store.site,
            ledger=store.ledger,
            links=store.links,
            reports=store.reports,
            retention=self.retention,
        )

    def backlog(self) -> Backlog:
        store = self.store
        return read_backlog(store.site, store.cameras, store.links, store.progress)

    def evidence(self, later_id: str, earlier_id: str) -> PairEvidence | None:
        store = self.store
        return find_evidence(store.ledger, store.links, store.reports, later_id, earlier_id)
