"""A camera gateway: it turns a tracker's output into one report for each vehicle, and loses none.

    my-tracker | RESIGHT_KEY=... python gateway.py http://server:8000 north /var/spool/resight

Each line of input is one vehicle in one frame, with its crop as base64. `quality` ranks the crops of a track:

    {"track": 7, "time": 1767600000.25, "image": "/9j/...", "quality": 0.9, "class": "car"}

A line with only a time, for a frame with no vehicle, shows that the camera works. It needs only Python.
"""

import json
import os
import sys
import urllib.error
import urllib.request
import uuid
from datetime import UTC, datetime
from http.client import HTTPException
from pathlib import Path
from threading import Event, Thread
from typing import Any

TRACK_TIMEOUT_S = 2.0  # a track ends when it has not been seen for this long
VIEWS_PER_REPORT = 3
MAX_BATCH_REPORTS = 50
MAX_BATCH_BYTES = 8_000_000
DELIVERY_INTERVAL_S = 2.0  # between tries, and between heartbeats
REQUEST_TIMEOUT_S = 30
MAX_ERROR_BYTES = 300  # of a refusal's body, to be printed

Json = dict[str, Any]


class Gateway:
    """One camera's gateway. It writes a report to the spool folder for each track, and sends the spool."""

    def __init__(self, address: str, key: str, camera: str, spool: Path) -> None:
        self._address = address
        self._key = key
        self._camera = camera
        self._spool = spool
        self._run_id = uuid.uuid4().hex[:12]  # keeps report ids unique, as the count restarts after a reboot
        self._report_count = 0
        self._best_views_by_track: dict[Any, list[Json]] = {}
        self._last_seen_s_by_track: dict[Any, float] = {}
        self._has_new_frames = False
        self._watching_since: str | None = None
        (spool / "rejected").mkdir(parents=True, exist_ok=True)

    def add_detection(self, detection: Json) -> None:
        """Take one line of the tracker's output, and end the tracks that have timed out."""
        self._has_new_frames = True
        self.end_tracks(detection["time"] - TRACK_TIMEOUT_S)
        track = detection.get("track")
        if track is None:
            return
        views = [*self._best_views_by_track.get(track, []), detection]
        views.sort(key=lambda view: view.get("quality", 0), reverse=True)
        self._best_views_by_track[track] = views[:VIEWS_PER_REPORT]
        self._last_seen_s_by_track[track] = detection["time"]

    def end_tracks(self, before_s: float) -> None:
        """Write a report for each track that was last seen before this time."""
        for track, last_seen_s in list(self._last_seen_s_by_track.items()):
            if last_seen_s < before_s:
                del self._last_seen_s_by_track[track]
                views = self._best_views_by_track.pop(track)
                self._write_to_spool(self._make_report(views))

    def deliver(self) -> bool:
        """Send the spool, oldest first, and a heartbeat. Return False if something is left to try again."""
        heartbeat = self._make_heartbeat()
        try:
            while files := self._next_batch():
                if not self._send_batch(files):
                    return False
            self._post("/v1/heartbeats", heartbeat)
        except (OSError, HTTPException) as error:
            print(f"Will try again: {error}", file=sys.stderr)
            return False
        return True

    def _make_report(self, views: list[Json]) -> Json:
        best_view, *other_views = views
        self._report_count += 1
        copied_fields = ("time", "image", "class", "direction")
        report = {name: best_view[name] for name in copied_fields if name in best_view}
        report["id"] = f"{self._run_id}-{self._report_count}"
        report["camera"] = self._camera
        report["views"] = [{"image": view["image"]} for view in other_views]
        return report

    def _write_to_spool(self, report: Json) -> None:
        # The names sort by time. A file gets its .json suffix only when all of it is on the disk.
        draft = self._spool / f"{report['time']:015.3f}-{report['id']}.part"
        with draft.open("w") as file:
            json.dump(report, file)
            file.flush()
            os.fsync(file.fileno())
        draft.rename(draft.with_suffix(".json"))

    def _make_heartbeat(self) -> Json:
        """Return a heartbeat that says whether the tracker has given frames since the last one."""
        heartbeat = {"camera": self._camera, "interval_s": 2 * DELIVERY_INTERVAL_S}
        if not self._has_new_frames:
            self._watching_since = None
            return heartbeat | {"error": "its tracker gives no frames"}
        self._has_new_frames = False
        if self._watching_since is None:
            self._watching_since = datetime.now(UTC).isoformat()
        return heartbeat | {"watching_since": self._watching_since}

    def _next_batch(self) -> list[Path]:
        files = sorted(self._spool.glob("*.json"))[:MAX_BATCH_REPORTS]
        while len(files) > 1 and sum(file.stat().st_size for file in files) > MAX_BATCH_BYTES:
            files.pop()
        return files

    def _send_batch(self, files: list[Path]) -> bool:
        """Send these reports and remove them from the spool. Return False if the service asks for a retry."""
        reports = [json.loads(file.read_text()) for file in files]
        answer = json.loads(self._post("/v1/reports/batch", {"items": reports}))
        for file, item in zip(files, answer["items"], strict=True):
            if item["result"] != "rejected":  # a duplicate is a report whose first answer was lost
                file.unlink()
            elif item["error"]["retry"]:
                return False
            else:
                print(f"{file.name} was rejected: {item['error']['detail']!r}", file=sys.stderr)
                file.rename(self._spool / "rejected" / file.name)
        return True

    def _post(self, route: str, body: Json) -> bytes:
        headers = {"Authorization": f"Bearer {self._key}", "Content-Type": "application/json"}
        request = urllib.request.Request(self._address + route, json.dumps(body).encode(), headers)
        try:
            with urllib.request.urlopen(request, timeout=REQUEST_TIMEOUT_S) as response:
                return bytes(response.read())
        except urllib.error.HTTPError as error:
            with error:
                raise OSError(f"{error.code} {error.read()[:MAX_ERROR_BYTES]!r}") from error


def main(address: str, camera: str, spool: str) -> int:
    gateway = Gateway(address, os.environ["RESIGHT_KEY"], camera, Path(spool))
    input_ended = Event()

    def keep_delivering() -> None:
        while not input_ended.wait(DELIVERY_INTERVAL_S):
            gateway.deliver()

    sender = Thread(target=keep_delivering)
    sender.start()
    try:
        for line in sys.stdin:
            gateway.add_detection(json.loads(line))
    finally:
        gateway.end_tracks(float("inf"))
        input_ended.set()
        sender.join()
    return 0 if gateway.deliver() else 1


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    sys.exit(main(address=sys.argv[1], camera=sys.argv[2], spool=sys.argv[3]))
