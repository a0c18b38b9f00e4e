from contextlib import closing
from dataclasses import replace

import pytest
import redis
from redis.crc import key_slot

from resight.common.errors import InputError
from resight.site import read_site
from resight_service.storage import Store, binary
from resight_service.storage.keys import Keys
from resight_service.storage.server import private_redis
from tests.support.running import accept, drain
from tests.support.samples import report


def test_all_tagged_keys_share_one_cluster_slot_whatever_the_names(tmp_path, site_file):
    # The names of the site, a camera and a report all hold the characters that keys and hash tags use.
    text = site_file.read_text()
    text = text.replace('name = "', 'name = "}{:')
    text = text.replace("north", "{n}:\\n")
    site_file.write_text(text)
    with private_redis(tmp_path) as server, closing(Store(server.url, read_site(site_file))) as store:
        first = report(1, "north", 0, "{x}:y")
        accept(store, [replace(first, camera="{n}:\n"), report(1, "south", 40)])
        drain(store)
        assert store.reports.get(["south-1"])["south-1"].decision.matched_camera == "{n}:\n"
        with redis.Redis.from_url(server.url) as client:
            untagged = {key for key in client.scan_iter() if b"{" not in key}
            assert len(untagged) == 5  # two crops, a template, and an hour of signatures for each camera
            assert all(client.ttl(key) > 0 for key in untagged if b":signatures:" not in key)
            assert len({key_slot(key) for key in set(client.scan_iter()) - untagged}) == 1


def test_a_redis_that_would_evict_or_holds_another_format_is_refused(tmp_path, site_file):
    site = read_site(site_file)
    with private_redis(tmp_path) as server, redis.Redis.from_url(server.url) as client:
        client.set(Keys(site.name).format, 99)
        with pytest.raises(InputError, match="format version 99"):
            Store(server.url, site)
        client.config_set("maxmemory-policy", "allkeys-lru")
        with pytest.raises(InputError, match="set it to noeviction"):
            Store(server.url, site)


def test_a_failed_fetch_of_redis_says_what_to_install(tmp_path, monkeypatch):
    (tmp_path / "cache").write_text("a file where the folder should be")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "cache"))  # which it would use instead
    with pytest.raises(InputError, match="apt install redis-server"):
        binary.find_redis_server()
