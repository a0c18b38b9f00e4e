"""The Lua script that stores a new report, indexes it and queues it, all in one step."""

import hashlib

from resight.links.clocks import MAX_LEAD_US, MAX_LIVE_DELAY_US
from resight.site import Camera, Site
from resight_service.storage.client import Pipeline
from resight_service.storage.keys import Keys, index_member
from resight_service.storage.passes import pass_member
from resight_service.storage.records import Record

MIN_WITNESSES = 3  # other cameras' reports, to bear out one that is from the future
WITNESS_US = 600_000_000  # how near to it they must be

_SCRIPT = f"""#!lua
local MAX_LEAD_US, MAX_LIVE_DELAY_US = {MAX_LEAD_US}, {MAX_LIVE_DELAY_US}
local MIN_WITNESSES, WITNESS_US = {MIN_WITNESSES}, {WITNESS_US}
"""
_SCRIPT += """
local report, all_reports, camera_reports, newest, to_build, passes, arrivals, fresh = unpack(KEYS, 1, 8)
local to_move, tombstones, clock_limits, clock_arrivals = unpack(KEYS, 9, 12)
local id, fingerprint, record, index_member, camera, time_us, lateness_us, pass_member = unpack(ARGV, 1, 8)
local plate_hash, arrived_us, clock_rule = unpack(ARGV, 9, 11)
local linked_cameras = {unpack(ARGV, 12)}

-- If the id is taken, change nothing.
local known_fingerprint = redis.call('HGET', report, 'fingerprint')
if known_fingerprint == fingerprint then
    return 'duplicate'
elseif known_fingerprint then
    return 'conflict'
elseif redis.call('ZSCORE', tombstones, redis.sha1hex(id .. fingerprint)) then
    return 'deleted'
end

local function count_between(time_index, from_us, until_us)
    local low, high = string.format('[%018.0f', from_us), string.format('(%018.0f', until_us)
    return redis.call('ZLEXCOUNT', time_index, low, high)
end

-- Judge the report's time by its arrival. Only a gateway's camera has a clock of its own.
local report_us, present_us, timing = tonumber(time_us), tonumber(arrived_us), nil
if clock_rule == 'checked' then
    local delay_us = present_us - report_us
    local limits = redis.call('HGET', clock_limits, camera)
    if limits or delay_us <= MAX_LIVE_DELAY_US then
        redis.call('ZADD', clock_arrivals, arrived_us, index_member)
    end
    if limits then
        local usual_lead_us, least_us, most_us = unpack(cjson.decode(limits))
        present_us = present_us + usual_lead_us
        if (least_us and delay_us < least_us) or (most_us and delay_us > most_us) then
            timing = 'wrong'
        end
    end
    -- A report from the future is wrong, unless other cameras are there too. Then our own clock may be.
    if report_us > present_us + MAX_LEAD_US then
        local from_us = math.max(report_us - WITNESS_US, present_us + MAX_LEAD_US / 2)
        local nearby = count_between(all_reports, from_us, report_us + WITNESS_US)
        if nearby - count_between(camera_reports, from_us, report_us + WITNESS_US) < MIN_WITNESSES then
            timing = 'wrong'
        end
    end
end

-- Find the cameras whose newest report is more than the allowed lateness ahead of this one.
local late_behind, linked_newest_us = {}, nil
for index, newest_us in ipairs(redis.call('ZMSCORE', newest, unpack(linked_cameras))) do
    if newest_us then
        newest_us = tonumber(newest_us)
        linked_newest_us = math.max(newest_us, linked_newest_us or newest_us)
        if math.min(newest_us, present_us) - report_us > tonumber(lateness_us) then
            table.insert(late_behind, linked_cameras[index])
        end
    end
end

-- A report far beyond all of those moves no shared time, unless its arrival or another report bears it out.
if not timing and clock_rule ~= 'own' and linked_newest_us then
    local gap_us = math.max(tonumber(lateness_us), MAX_LEAD_US)
    local reach_us = linked_newest_us + gap_us
    if report_us > reach_us and math.abs(present_us - report_us) > MAX_LEAD_US
        and count_between(all_reports, math.max(reach_us, report_us - gap_us), report_us + gap_us) == 0
        and redis.call('ZCOUNT', passes, reach_us + 1, '+inf') == 0 then
        timing = 'leap'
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
if timing ~= 'wrong' then
    redis.call('ZADD', passes, time_us, pass_member)
end
if timing then
    redis.call('HSET', report, 'timing', timing)
else
    redis.call('ZADD', newest, 'GT', time_us, camera)
end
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


def queue_acceptance(
    pipeline: Pipeline, keys: Keys, site: Site, record: Record, fingerprint: str, arrived_us: int
) -> None:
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
        keys.clock_limits,
        keys.clock_arrivals(camera),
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
        arrived_us,
        _clock_rule(site.cameras_by_id.get(camera)),
        *linked_cameras,
    ]
    pipeline.evalsha(_SCRIPT_DIGEST, len(script_keys), *script_keys, *arguments)


def _clock_rule(camera: Camera | None) -> str:
    if camera is None or camera.kind != "gateway":
        return "own"  # ingest has timed it
    return "checked" if camera.check_clock else "unchecked"
