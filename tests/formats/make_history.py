"""Writes a sample of the history: its Parquet files, and what Redis says of them.

Run it as `python -m tests.formats.make_history DIR`. `make.py` calls it too.
"""

import json
import shutil
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import redis

from resight.site import Site
from resight_service.storage import Store
from resight_service.storage.server import private_redis
from tests.core.analytics.given_matches import repeated, site_of
from tests.support.history import expire, fill, write_files
from tests.support.running import api_on

LAYOUT = site_of("ab", lines={"west": [[0, 0], [0, 9]], "east": [[9, 0], [9, 9]]})
SITE = Site(name="history", cameras=LAYOUT.cameras, links=LAYOUT.links, retention={"statistics": "36500 d"})
ROUTES = ("travel-times", "volumes", "movements", "origin-destination")
BUS = {"vehicle_class": "bus", "heading_deg": 90, "entry_line": "west", "exit_line": "east"}


def write_history(folder):
    journeys = repeated(
        [[("a", 0, BUS), ("b", 40)], [("a", 9), ("b", 52.5)], [("b", 9)]], range(-600, -300, 60)
    )
    with (
        tempfile.TemporaryDirectory() as data,
        private_redis(Path(data)) as server,
        redis.Redis.from_url(server.url, decode_responses=True) as client,
        closing(Store(server.url, SITE, Path(data))) as store,
    ):
        fill(store, client, journeys)
        ids = [f"{number}-{step}" for number, journey in enumerate(journeys) for step in range(len(journey))]
        expire(store, client, ids, store.arrivals.now_ms())
        write_files(store)
        shutil.copytree(store.blobs.folder, folder / "storage", ignore=shutil.ignore_patterns(".*"))

        readers = {
            "string": client.get,
            "hash": client.hgetall,
            "zset": lambda key: dict(client.zscan_iter(key)),
        }
        names = sorted(client.keys("*}:history*") + client.keys("*}:storage*"))
        keys = {name: [client.type(name), readers[client.type(name)](name)] for name in names}
        with api_on(store) as api:
            answers = {route: api.get(f"/v1/{route}").json() for route in ROUTES}
    (folder / "history.json").write_text(json.dumps({"keys": keys, "answers": answers}))


if __name__ == "__main__":
    write_history(Path(sys.argv[1]) / "history")
