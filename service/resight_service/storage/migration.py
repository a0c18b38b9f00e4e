"""Bringing data of format version 1 up to version 2.

Version 1 is read as it is, but it lacks three indexes: the classes among the passes, the links that have had
matches, and the reports to move to the blob store. Filling them is safe to repeat, and safe while other
processes are at work.
"""

from resight.analytics.passes import NO_LABELS
from resight_service.storage.client import Client
from resight_service.storage.keys import Keys, link_member, member_id
from resight_service.storage.passes import labels_of, pass_member
from resight_service.storage.records import Record, parse_record

REPORTS_AT_ONCE = 1000

# A report that was deleted meanwhile must not come back.
_REPLACE_MEMBER = """
if redis.call('ZREM', KEYS[1], ARGV[1]) == 1 then
    redis.call('ZADD', KEYS[1], ARGV[3], ARGV[2])
end
"""


def index_version_1_reports(client: Client, keys: Keys) -> None:
    # A spared report keeps its crops when it is no longer fresh. The set gives it the score 1: long ago.
    client.zunionstore(keys.to_move, [keys.fresh, keys.spared], aggregate="MAX")
    start = b"-"
    while members := client.zrangebylex(keys.reports(None), start, "+", 0, REPORTS_AT_ONCE):
        pipeline = client.pipeline(transaction=False)
        for member in members:
            pipeline.hgetall(keys.report(member_id(member)))
        _index(client, keys, [parse_record(fields) for fields in pipeline.execute() if b"record" in fields])
        start = b"(" + members[-1]


def _index(client: Client, keys: Keys, records: list[Record]) -> None:
    pipeline = client.pipeline(transaction=False)
    links = set()
    for record in records:
        if labels_of(record) != NO_LABELS:
            old_member = pass_member(record, with_labels=False)
            key = keys.passes(record.camera)
            pipeline.eval(_REPLACE_MEMBER, 1, key, old_member, pass_member(record), record.time_us)
        if record.decision.matched_camera:
            links.add(link_member((record.decision.matched_camera, record.camera)))
    if links:
        pipeline.sadd(keys.matched_links, *links)
    pipeline.execute()
