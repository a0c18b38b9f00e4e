"""The Lua script that stores a new report, indexes it and queues it, all in one step."""

import hashlib

from resight.site import Site
from resight_service.storage.client import Pipeline
from resight_service.storage.keys import Keys, index_member
from resight_service.storage.passes import pass_member
from resight_service.storage.records import Record

_SCRIPT = """#!lua
local report, all_reports, camera_reports, newest, to_build, passes, arrivals, fresh = unpack(KEYS, 1, 8)
local to_move, tombstones = KEYS[9], KEYS[10]
local id, fingerprint, record, index_member, camera, time_us, lateness_us, pass_member = unpack(ARGV, 1, 8)
local plate_hash = ARGV[9]
local linked_cameras = {unpack(ARGV, 10)}

-- If the id is taken, change nothing.
local known_fingerprint = redis.call('HGET', report, 'fingerprint')
if known_fingerprint == fingerprint then
    return 'duplicate'
elseif known_fingerprint then
    return 'conflict'
elseif redis.call('ZSCORE', tombstones, redis.sha1hex(id .. fingerprint)) then
    return 'deleted'
end

-- Find the cameras whose newest report is more than the allowed lateness ahead of this one.
local late_behind = {}
for index, newest_us in ipairs(redis.call('ZMSCORE', newest, unpack(linked_cameras))) do
    if newest_us and tonumber(newest_us) - tonumber(time_us) > tonumber(lateness_us) then
        table.insert(late_behind, linked_cameras[index])
    end
end
local late_json = '[]' -- cjson would write an empty table as {}
if #late_behind > 0 then
    late_json = cjson.encode(late_behind)
end

local now = redis.call('TIME')
local now_ms = now[1] * 1000 + now[2] / 1000
redis.call('XADD', to_build, '*', 'report', id)
redis.call('ZADD', arrivals, now_ms, id)
redis.call('ZADD', fresh, now_ms, id)
redis.call('ZADD', to_move, now_ms, id)
redis.call('ZADD', all_reports, 0, index_member)
redis.call('ZADD', camera_reports, 0, index_member)
redis.call('ZADD', passes, time_us, pass_member)
redis.call('ZADD', newest, 'GT', time_us, camera)
redis.call('HSET', report, 'fingerprint', fingerprint, 'record', record, 'late', late_json)
if plate_hash ~= '' then
    redis.call('HSET', report, 'plate', plate_hash)
end
return 'accepted'
"""
_SCRIPT_DIGEST = hashlib.sha1(_SCRIPT.encode(), usedforsecurity=False).hexdigest()


def load_script(pipeline: Pipeline) -> None:
    """Queue the loading of the script. Every batch does this first, as Redis may have restarted."""
    pipeline.script_load(_SCRIPT)


def queue_acceptance(pipeline: Pipeline, keys: Keys, site: Site, record: Record, fingerprint: str) -> None:
    """Queue the script for one report. Its reply is an `AcceptResult`."""
    camera = record.camera
    linked_cameras = {camera}
    for link in (*site.links_from(camera), *site.links_to(camera)):
        linked_cameras.update(link.key)

    script_keys = [
        keys.report(record.id),
        keys.reports(None),
        keys.reports(camera),
        keys.newest,
        keys.to_build,
        keys.passes(camera),
        keys.arrivals,
        keys.fresh,
        keys.to_move,
        keys.tombstones,
    ]
    arguments = [
        record.id,
        fingerprint,
        record.model_dump_json(exclude_defaults=True),
        index_member(record.time_us, record.id),
        camera,
        record.time_us,
        round(site.lateness_s * 1e6),
        pass_member(record),
        record.plate_hash or b"",
        *linked_cameras,
    ]
    pipeline.evalsha(_SCRIPT_DIGEST, len(script_keys), *script_keys, *arguments)
