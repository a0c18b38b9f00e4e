"""The parts of a report that move to a segment, and putting pointers in their places."""

import hashlib
from collections.abc import Sequence
from typing import Literal, NamedTuple

from resight_service.storage.client import Pipeline
from resight_service.storage.connection import Connections

POINTER_FIELD = b""  # of a hash that has moved whole. No report has this id.

# A place that has changed since it was read is left alone, so a deletion or a late pair is never undone.
_REPLACE = """#!lua flags=allow-oom
local key = KEYS[1]
local kind, field, expected_digest, replacement = unpack(ARGV)
local stored
if kind == 'string' then
    stored = redis.call('GET', key)
elseif kind == 'field' then
    stored = redis.call('HGET', key, field)
else
    stored = table.concat(redis.call('HGETALL', key))
end
if not stored or redis.sha1hex(stored) ~= expected_digest then
    return 0
end

if kind == 'string' then
    redis.call('SET', key, replacement, 'KEEPTTL')
    return 1
end
if kind == 'hash' then
    redis.call('DEL', key)
end
redis.call('HSET', key, field, replacement)
return 1
"""
_REPLACE_DIGEST = hashlib.sha1(_REPLACE.encode(), usedforsecurity=False).hexdigest()


class Part(NamedTuple):
    """A crop, a signature or one side of a report's pairs, with its place in Redis."""

    kind: Literal["string", "field", "hash"]
    key: str
    stored: bytes  # what was read there; of a hash, its fields and values joined
    content: bytes  # what goes in the segment
    field: bytes = POINTER_FIELD
    prefix: bytes = b""  # what stays before the pointer


def replace_with_pointers(connections: Connections, parts: Sequence[Part], pointers: Sequence[bytes]) -> bool:
    """Put each pointer in its part's place. Return whether all the places were as they had been read."""

    def replace(pipeline: Pipeline, index: int) -> None:
        part = parts[index]
        expected_digest = hashlib.sha1(part.stored, usedforsecurity=False).hexdigest()
        arguments = (part.kind, part.field, expected_digest, part.prefix + pointers[index])
        # A cluster's pipeline has no `evalsha`, but it sends this to the key's master.
        pipeline.execute_command("EVALSHA", _REPLACE_DIGEST, 1, part.key, *arguments)

    connections.on_masters(lambda master: master.script_load(_REPLACE))
    return all(connections.spread(range(len(parts)), replace).values())
