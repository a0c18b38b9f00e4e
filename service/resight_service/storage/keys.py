"""Every Redis key, and the members of the time indexes."""

import hashlib
import json
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from pydantic_core import from_json

from resight.common.times import HOUR_US
from resight.site.link import LinkKey

FORMAT_VERSION = 2
SIGNATURE_VERSION = 1  # to be raised when a search signature is made another way


class CameraHour(NamedTuple):
    """One hour of one camera. Signatures and archived reports are stored in these groups."""

    camera: str
    hour: int  # since 1970


def camera_hour(camera: str, time_us: int) -> CameraHour:
    return CameraHour(camera, time_us // HOUR_US)


@lru_cache(8192)
def _escaped(text: str) -> str:
    return quote(text, safe="")


class Keys:
    """The names of one site's Redis keys.

    Keys that change together share the site's hash tag, so that a cluster keeps them on one server.
    Crops, snapshots, signatures and templates take most of the memory, so they have no tag and spread out.

    A *time index* is a sorted set of `index_member`s, all with the score 0.
    The key strings are part of the stored format, so some keep an older word than their attribute.
    """

    ANY_EVENTS = "resight:{*}:stream:events"

    def __init__(self, site: str) -> None:
        self._tagged = f"resight:{{{_escaped(site)}}}"
        self._untagged = f"resight:{_escaped(site)}"

        self.format = self._key("format")  # string
        self.site = self._key("site")  # string: the site file that is in effect
        self.old_sites = self._key("old-sites")  # list: the revisions that it has replaced
        self.site_revision = self._key("site-revision")  # string
        self.processes = self._key("roles")  # hash: each running process to its last heartbeat

        self.access = self._key("access")  # hash: an API key's id to its digest and role
        self.access_version = self._key("access-version")  # string: changes with that hash
        self.secret = self._key("secret")  # string: what tokens and crop addresses are signed with
        self.plate_secret = self._key("plate-secret")  # string: what plates are hashed with

        self.arrivals = self._key("arrivals")  # sorted set: reports by when they came
        self.fresh = self._key("fresh")  # the same, of those that still have their crops and pair scores
        self.spared = self._key("spared")  # set: reports whose crops stay, as a person has confirmed them
        self.erasing = self._key("erasing")  # set: reports that are to be deleted
        self.erased = self._key("erased")  # set: deleted reports that events may still name
        self.erasing_cameras = self._key("erasing-cameras")  # sorted set: cameras by time of request
        self.tombstones = self._key("tombstones")  # sorted set: digests of deleted reports, by time
        self.rewrites_due = self._key("rewrites-due")  # set: requests to rewrite the append-only file
        self.rewritten = self._key("rewritten")  # string: expires when a regular rewrite is due
        self.archived = self._key("archived")  # sorted set: each camera's archived hours, by last arrival

        self.to_move = self._key("to-move")  # sorted set: reports whose crops are in Redis, by arrival
        self.segments = self._key("segments")  # sorted set: segments by their reports' last arrival
        self.small_segments = self._key("small-segments")  # the same, of those that are worth merging
        self.segment_reports = self._key("segment-reports")  # hash: segment to its reports' ids
        self.report_segments = self._key("report-segments")  # hash: report to its current segment
        self.stale_segments = self._key("stale-segments")  # set: those that must be packed again
        self.tainted_segments = self._key("tainted-segments")  # set: those that hold something erased
        self.damaged_segments = self._key("damaged-segments")  # set: those that could not be read whole
        self.unused_segments = self._key("unused-segments")  # sorted set: those to delete, by when unlisted
        self.storage_id = self._key("storage-id")  # string: what the blob store's `owner` must hold
        self.storage_in_use = self._key("storage-in-use")  # string: exists once a blob has been stored
        self.storage_health = self._key("storage-health")  # string: expires unless a mover renews it
        self.storage_backups = self._key("storage-backups")  # string: exists while a backup copies blobs

        self.history_state = self._key("history")  # hash: the last writer, and whether all hours are marked
        self.history_days = self._key("history-days")  # sorted set: the days that have files
        self.history_ages = self._key("history-ages")  # sorted set: days by the arrival of their oldest row
        self.history_marked_days = self._key("history-marked-days")  # sorted set: the days that have marks
        self.history_untidy_days = self._key("history-untidy-days")  # set: those that may have stray files
        self.history_deletions = self._key("history-deletions")  # hash: a camera's day to a request's stamp

        self.newest = self._key("newest")  # sorted set: cameras by their newest time
        self.decided_until = self._key("reached")  # sorted set: cameras by their newest decided time
        self.clocks = self._key("clocks")  # hash: a live camera to what is known of its clock
        self.clock_limits = self._key(
            "clock-limits"
        )  # hash: the same to the delays that its reports may have
        self.clock_errors = self._key("clock-errors")  # hash: a camera whose clock is wrong to its error
        self.health = self._key("health")  # hash: camera to its health
        self.deadlines = self._key("deadlines")  # sorted set: cameras by when their silence means offline
        self.caught_up = self._key("caught-up")  # sorted set: cameras by how far their Frigate has been read
        self.first_seen = self._key("first-seen")  # hash: files' starts and pictures' sizes, from ingest

        self.output_places = self._key("output-places")  # hash: output to how far it has got

        self.matched_links = self._key("matched-links")  # set: each link that has had a match, gone or not

        self.reviews = self._key("reviews")  # hash: later report to its review
        self.reviewed = self._key("reviewed")  # time index of those reports
        self.validations = self._key("validations")  # hash: id to a sample of a link, without its items

        self.watches = self._key("watchlist")  # hash: id to a watched vehicle
        self.watch_pictures = self._key("watchlist-pictures")  # hash: id to its crop
        self.watch_screens = self._key("watchlist-screens")  # hash: id to its screen
        self.watchlist_version = self._key("watchlist-version")  # string: changes with those hashes
        self.alerts = self._key("watchlist-alerts")  # hash: a watch's id and a report's to their alert
        self.alert_times = self._key("watchlist-alert-times")  # sorted set: the same, by wall time

        self.histories = self._key("histories")  # hash: link to its versions
        self.histories_version = self._key("histories-version")  # string: changes with that hash
        self.history_stamps = self._key(
            "history-stamps"
        )  # hash: link to a token that changes with its history
        self.checked_until = self._key("looked")  # sorted set: links by the camera time of their last check
        self.last_trainings = self._key("lessons")  # hash: link to its last attempt at self-training
        self.models = self._key("models")  # hash: id to model

        self.ledger_version = self._key("ledger-version")  # string: counts the commits
        self.ledger_turn = self._key("ledger-turn")  # string: the retried transaction that commits next

        self.to_build = self._key("stream", "reports")
        self.to_match = self._key("stream", "identifiers")
        self.to_revisit = self._key("stream", "revisits")
        self.deferred = self._key("stream", "deferred")  # the entries that wait for the blob store
        self.dead_letters = self._key("stream", "dead")
        self.events = self._key("stream", "events")
        self.audit = self._key("stream", "audit")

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
        """Sorted set: each report's `pass_member`, by its time."""
        return self._key("passes", camera)

    def trips(self, link: LinkKey) -> str:
        """Sorted set: each current match's `trip_member`, by the later report's time."""
        return self._key("trips", *link)

    def unmatched_candidates(self, link: LinkKey) -> str:
        """Sorted set: the likeliest candidates that are not matched, by the later report's time."""
        return self._key("leads", *link)

    def ambiguous(self, link: LinkKey) -> str:
        """Sorted set, of format version 1 alone: the ambiguous reports whose likeliest candidate is on it."""
        return self._key("doubts", *link)

    def successor(self, earlier: str) -> str:
        """Set: the later report that is matched to it.

        It is a set so that a new match may be added before or after the old one is removed.
        """
        return self._key("successor", earlier)

    def assessment(self, link: LinkKey) -> str:
        """String: the link's condition."""
        return self._key("assessment", *link)

    def archive(self, camera: str, hour: int) -> str:
        """String: what the statistics need of expired reports, packed."""
        return self._key("archive", camera, str(hour))

    def archive_labels(self, camera: str, hour: int) -> str:
        """String: the classes and lines of those reports, packed as codes."""
        return self._key("archive-labels", camera, str(hour))

    def archive_codes(self, camera: str, hour: int) -> str:
        """Hash: each of those codes to the class and lines that it stands for."""
        return self._key("archive-codes", camera, str(hour))

    def archived_hours(self, camera: str) -> str:
        """Sorted set: the hours that have archived reports."""
        return self._key("archived-hours", camera)

    def history_marks(self, day: int) -> str:
        """Hash: each camera's hour that has changed since it was written to a file, to a stamp."""
        return self._key("history-marks", str(day))

    def history_parts(self, day: int) -> str:
        """Hash: camera to the file that has its rows."""
        return self._key("history-parts", str(day))

    def history_ends(self, camera: str) -> str:
        """Sorted set: where each day's expired rows in the files start and end, by time."""
        return self._key("history-ends", camera)

    def signature_hours(self, camera: str) -> str:
        """Sorted set: the hours that have signatures."""
        return self._key("signed-hours", camera)

    def offered(self, camera: str) -> str:
        """Time index of the fresh reports that a matcher has taken up."""
        return self._key("offered", camera)

    def watched(self, camera: str) -> str:
        """Sorted set: the starts of the spans that it has watched, by their ends."""
        return self._key("watched", camera)

    def clock_arrivals(self, camera: str) -> str:
        """Sorted set: the `index_member`s of a live camera's last reports, by when they came."""
        return self._key("clock-arrivals", camera)

    def mistimed(self, camera: str) -> str:
        """Sorted set: the starts of the spans in which its clock was wrong, by their ends."""
        return self._key("mistimed", camera)

    def faults(self, camera: str) -> str:
        """Sorted set: the kinds, causes and starts of the faults in its recording, by their ends."""
        return self._key("faults", camera)

    def receipts(self, camera: str, hour: int) -> str:
        """String: a digest of each file or event that an input has taken. Refused ones have no camera."""
        return self._key("receipts", camera, str(hour))

    def input_health(self, name: str) -> str:
        """String: the input's health, which expires unless its worker renews it."""
        return self._key("input-health", name)

    def output_health(self, name: str) -> str:
        """String: the output's health, which expires unless its worker renews it."""
        return self._key("output-health", name)

    def picture_warnings(self, camera: str) -> str:
        """Set: the names of what looks wrong with its pictures."""
        return self._key("picture-warnings", camera)

    def validation_items(self, validation_id: str) -> str:
        """Hash: an item's number to its reports and its verdict."""
        return self._key("validation-items", validation_id)

    def workers(self, pool: str) -> str:
        """Sorted set: workers by when their lease ends."""
        return self._key("workers", pool)

    def owners(self, pool: str) -> str:
        """Hash: a piece of work to its worker."""
        return self._key("owners", pool)

    def incoming(self, later: str) -> str:
        """Hash: earlier report to pair. It may also point to pairs that have moved."""
        return self._key("incoming", later)

    def outgoing(self, earlier: str) -> str:
        """Hash: later report to pair. It may also point to pairs that have moved."""
        return self._key("outgoing", earlier)

    def claims(self, later: str) -> str:
        """String: a list of claims."""
        return self._key("claims", later)

    def claimants(self, earlier: str) -> str:
        """Set: the later reports that have a claim on it."""
        return self._key("claimants", earlier)

    def deleted_segment(self, segment: str) -> str:
        """String: exists for a while after the segment's blob is deleted."""
        return self._key("deleted-segment", segment)

    def crop(self, digest: str) -> str:
        """String: an encoded crop, or a pointer to it."""
        return f"{self._untagged}:crop:{digest}"

    def snapshot(self, camera: str) -> str:
        """String: the camera's latest picture."""
        return f"{self._untagged}:snapshot:{_escaped(camera)}"

    def signatures(self, camera: str, hour: int) -> str:
        """Hash: report to its time, and its signature or a pointer to that."""
        return f"{self._untagged}:signatures:{SIGNATURE_VERSION}:{_escaped(camera)}:{hour}"

    def templates(self, crop_digest: str) -> str:
        """Hash: cue id to template."""
        return f"{self._untagged}:identifiers:{crop_digest}"

    def _key(self, *parts: str) -> str:
        return ":".join([self._tagged, *map(_escaped, parts)])


def index_member(time_us: int, report_id: str = "") -> str:
    """Return a report's member of a time index. Without an id, it sorts before all reports of that time.

    Members sort as text, by time and then id, so one of them is an exact place to page from.
    """
    return f"{max(time_us, 0):018d}:{report_id}"


def index_end(time_us: int) -> str:
    """Return a bound that sorts just after all the index members of this time."""
    return f"{max(time_us, 0):018d};"  # ";" is the character after ":"


def member_id(member: bytes) -> str:
    """Return the report id in a member of a time index."""
    _, _, report_id = member.decode().partition(":")
    return report_id


def member_time_us(member: bytes) -> int:
    """Return the time in a member of a time index."""
    time_us, _, _ = member.partition(b":")
    return int(time_us)


def first_score(scored_members: list[tuple[bytes, float]]) -> int | None:
    """Return the first score in a sorted set's reply, or None if the reply is empty."""
    if not scored_members:
        return None
    _, score = scored_members[0]
    return int(score)


def link_member(link: LinkKey) -> str:
    return ":".join(map(_escaped, link))


def member_link(member: bytes) -> LinkKey:
    from_camera, to_camera = member.decode().split(":")
    return unquote(from_camera), unquote(to_camera)


@lru_cache(8192)
def short_code(name: str) -> bytes:
    """Return six bytes that stand for a name in packed records."""
    return hashlib.sha256(name.encode()).digest()[:6]


def trip_member(later: str, earlier: str, travel_time_s: float | None) -> str:
    return json.dumps([later, earlier, travel_time_s])


def parse_members(members: list[bytes]) -> list[Any]:
    """Parse many pass or trip members as one JSON array, which is quicker than one by one."""
    return list(from_json(b"[%b]" % b",".join(members), cache_strings=False))
