"""Every Redis key, and the members of the time indexes."""

from urllib.parse import quote

from resight.association.rules import LinkKey

FORMAT_VERSION = 1
SIGNATURE_VERSION = 1  # to be raised when a search signature is made another way


def _escaped(text: str) -> str:
    return quote(text, safe="")


class Keys:
    """What changes together shares the site's hash tag. Crops and identifiers, the bulk, have none."""

    def __init__(self, site: str) -> None:
        self._tagged, self._spread = f"resight:{{{_escaped(site)}}}", f"resight:{_escaped(site)}"
        self.format = self._key("format")  # string
        self.access = self._key("access")  # hash: a key's name to its digest
        self.newest = self._key("newest")  # sorted set: cameras by their newest time
        self.health = self._key("health")  # hash: camera to its health
        self.deadlines = self._key("deadlines")  # sorted set: cameras by when their silence means offline
        self.first_seen = self._key(
            "first-seen"
        )  # hash: files' starts and pictures' sizes, as ingest met them
        self.reviews = self._key("reviews")  # hash: later report to its review
        self.reviewed = self._key("reviewed")  # time index of those reports
        self.links = self._key("links")  # string: the links as the last matcher to start had them
        self.ledger_version = self._key("ledger-version")  # string: counts the matchers' commits
        self.to_build = self._key("stream", "reports")
        self.to_match = self._key("stream", "identifiers")
        self.dead_letters = self._key("stream", "dead")
        self.events = self._key("stream", "events")

    def report(self, report_id: str) -> str:
        """Hash: the report and its decision."""
        return self._key("report", report_id)

    def reports(self, camera: str | None) -> str:
        """Time index of one camera's reports, or of all."""
        return self._key("reports") if camera is None else self._key("reports", camera)

    def matches(self, camera: str | None) -> str:
        """Time index of the reports that are matched."""
        return self._key("matches") if camera is None else self._key("matches", camera)

    def passes(self, camera: str) -> str:
        """Sorted set: the little of each report that the statistics need, by its time."""
        return self._key("passes", camera)

    def trips(self, link: LinkKey) -> str:
        """Sorted set: the matches that stand, by the later report's time."""
        return self._key("trips", *link)

    def doubts(self, link: LinkKey) -> str:
        """Sorted set: the ambiguous reports whose likeliest candidate is on the link, by their time."""
        return self._key("doubts", *link)

    def successor(self, earlier: str) -> str:
        """Set: the report that continues it. As a set, it can be handed over in either order."""
        return self._key("successor", earlier)

    def assessment(self, link: LinkKey) -> str:
        """String: the link's condition."""
        return self._key("assessment", *link)

    def signed_hours(self, camera: str) -> str:
        """Sorted set: the hours that have signatures."""
        return self._key("signed-hours", camera)

    def offered(self, camera: str) -> str:
        """Time index of the reports that a matcher has taken up."""
        return self._key("offered", camera)

    def watched(self, camera: str) -> str:
        """Sorted set: the starts of the spans that it has watched, by their ends."""
        return self._key("watched", camera)

    def workers(self, pool: str) -> str:
        """Sorted set: ingest workers by when their lease ends."""
        return self._key("workers", pool)

    def owners(self, pool: str) -> str:
        """Hash: a piece of work to its worker."""
        return self._key("owners", pool)

    def incoming(self, later: str) -> str:
        """Hash: earlier report to pair."""
        return self._key("incoming", later)

    def outgoing(self, earlier: str) -> str:
        """Hash: later report to pair."""
        return self._key("outgoing", earlier)

    def claims(self, later: str) -> str:
        """String: a list of claims."""
        return self._key("claims", later)

    def claimants(self, earlier: str) -> str:
        """Set of later reports."""
        return self._key("claimants", earlier)

    def evidence(self, later: str) -> str:
        """Hash: earlier report to evidence."""
        return self._key("evidence", later)

    def crop(self, digest: str) -> str:
        return f"{self._spread}:crop:{digest}"

    def snapshot(self, camera: str) -> str:
        return f"{self._spread}:snapshot:{_escaped(camera)}"

    def signatures(self, camera: str, hour: int) -> str:
        """Hash: report to its time and signature."""
        return f"{self._spread}:signatures:{SIGNATURE_VERSION}:{_escaped(camera)}:{hour}"

    def identifier(self, crop_digest: str, model_id: str) -> str:
        return f"{self._spread}:identifier:{model_id}:{crop_digest}"

    def _key(self, *parts: str) -> str:
        return ":".join([self._tagged, *map(_escaped, parts)])


def index_member(time_us: int, report_id: str = "") -> str:
    """Members sort as text, by time and then id, so one of them is an exact place to page from."""
    return f"{max(time_us, 0):018d}:{report_id}"


def member_id(member: bytes) -> str:
    return member.decode().partition(":")[2]
