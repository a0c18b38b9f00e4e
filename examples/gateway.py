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

GONE_S = 2.0  # after which a track is over
VIEWS, BATCH, BATCH_BYTES = 3, 50, 8_000_000
INTERVAL_S = 2.0  # between tries, and between heartbeats

Json = dict[str, Any]


class Gateway:
    def __init__(self, address: str, key: str, camera: str, spool: Path) -> None:
        self._address, self._key, self._camera, self._spool = address, key, camera, spool
        self._run = uuid.uuid4().hex[:12]  # trackers count from 1 again after a reboot
        self._best: dict[Any, list[Json]] = {}
        self._last_s: dict[Any, float] = {}
        self._count, self._seeing = 0, False
        self._since: str | None = None
        (spool / "rejected").mkdir(parents=True, exist_ok=True)

    def see(self, line: Json) -> None:
        self._seeing = True
        self.end_tracks(line["time"] - GONE_S)
        if (track := line.get("track")) is not None:
            views = [*self._best.get(track, []), line]
            self._best[track] = sorted(views, key=lambda view: -view.get("quality", 0))[:VIEWS]
            self._last_s[track] = line["time"]

    def end_tracks(self, before_s: float) -> None:
        for track in [track for track, last_s in self._last_s.items() if last_s < before_s]:
            del self._last_s[track]
            (best, *others), self._count = self._best.pop(track), self._count + 1
            report: Json = {
                name: best[name] for name in ("time", "image", "class", "direction") if name in best
            }
            report |= {"id": f"{self._run}-{self._count}", "camera": self._camera}
            report["views"] = [{"image": view["image"]} for view in others]
            draft = self._spool / f"{best['time']:015.3f}-{report['id']}.part"
            with draft.open("w") as file:
                json.dump(report, file)
                file.flush()
                os.fsync(file.fileno())
            draft.rename(draft.with_suffix(".json"))

    def deliver(self) -> bool:
        """Send the spool, oldest first, and a heartbeat. Whatever fails stays for the next try."""
        seeing, self._seeing = self._seeing, False
        self._since = (self._since or datetime.now(UTC).isoformat()) if seeing else None
        state = {"watching_since": self._since} if seeing else {"error": "its tracker gives no frames"}
        try:
            while files := self._next_batch():
                answer = self._post(
                    "/v1/reports/batch", {"items": [json.loads(f.read_text()) for f in files]}
                )
                for file, item in zip(files, json.loads(answer)["items"], strict=True):
                    if item["result"] != "rejected":  # a duplicate is one whose answer was lost
                        file.unlink()
                    elif item["error"]["retry"]:
                        return False
                    else:
                        print(f"{file.name} was rejected: {item['error']['detail']!r}", file=sys.stderr)
                        file.rename(self._spool / "rejected" / file.name)
            self._post("/v1/heartbeats", {"camera": self._camera, "interval_s": 2 * INTERVAL_S} | state)
        except (OSError, HTTPException) as error:
            print(f"Will try again: {error}", file=sys.stderr)
            return False
        return True

    def _next_batch(self) -> list[Path]:
        files = sorted(self._spool.glob("*.json"))[:BATCH]
        while len(files) > 1 and sum(file.stat().st_size for file in files) > BATCH_BYTES:
            files.pop()
        return files

    def _post(self, route: str, body: Json) -> bytes:
        headers = {"Authorization": f"Bearer {self._key}", "Content-Type": "application/json"}
        request = urllib.request.Request(self._address + route, json.dumps(body).encode(), headers)
        try:
            with urllib.request.urlopen(request, timeout=30) as response:
                return bytes(response.read())
        except urllib.error.HTTPError as error:
            with error:
                raise OSError(f"{error.code} {error.read()[:300]!r}") from error


def main(address: str, camera: str, spool: str) -> int:
    gateway, done = Gateway(address, os.environ["RESIGHT_KEY"], camera, Path(spool)), Event()

    def keep_delivering() -> None:
        while not done.wait(INTERVAL_S):
            gateway.deliver()

    sender = Thread(target=keep_delivering)
    sender.start()
    try:
        for line in sys.stdin:
            gateway.see(json.loads(line))
    finally:
        gateway.end_tracks(float("inf"))
        done.set()
        sender.join()
    return 0 if gateway.deliver() else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) == 4 else __doc__)
