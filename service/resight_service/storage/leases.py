"""Sharing work among workers, so that each piece has one owner and none stays with a dead one."""

import os
import secrets
import socket
from collections.abc import Collection, Sequence

from resight_service.storage.client import Client
from resight_service.storage.keys import Keys

LEASE_S = 4.0

# Renews a worker's lease, and returns its pieces of work.
_RENEW = """#!lua flags=allow-oom
local workers, owners = unpack(KEYS)
local this_worker = ARGV[1]
local lease_ms = ARGV[2]
local evenly = ARGV[#ARGV] == '1'
local pieces = {}
for index = 3, #ARGV - 1 do
    table.insert(pieces, ARGV[index])
end

-- Renew this worker's lease, and forget the workers whose leases have ended.
local now = redis.call('TIME')
local now_ms = now[1] * 1000 + math.floor(now[2] / 1000)
redis.call('ZADD', workers, now_ms + lease_ms, this_worker)
redis.call('ZREMRANGEBYSCORE', workers, 0, now_ms)
local living_workers = redis.call('ZRANGE', workers, 0, -1)

-- If the work does not divide evenly, the first few workers by name get one piece more.
local share = #pieces
if evenly then
    local rank = 0
    for _, worker in ipairs(living_workers) do
        if worker < this_worker then
            rank = rank + 1
        end
    end
    share = math.ceil((#pieces - rank) / #living_workers)
end

local function living_owner(piece)
    local owner = redis.call('HGET', owners, piece)
    if owner and redis.call('ZSCORE', workers, owner) then
        return owner
    end
    return nil
end

local owned = {}
local function take(piece)
    table.insert(owned, piece)
    redis.call('HSET', owners, piece, this_worker)
end

-- Keep this worker's pieces up to its share, and release the rest.
for _, piece in ipairs(pieces) do
    if living_owner(piece) == this_worker then
        if #owned < share then
            take(piece)
        else
            redis.call('HDEL', owners, piece)
        end
    end
end

-- Fill its share with pieces that no living worker owns.
for _, piece in ipairs(pieces) do
    if not living_owner(piece) and #owned < share then
        take(piece)
    end
end
return owned
"""


class Leases:
    """One worker's part in one pool of work."""

    def __init__(self, client: Client, keys: Keys, pool: str) -> None:
        self._client = client
        self._workers_key = keys.workers(pool)
        self._owners_key = keys.owners(pool)
        self.worker = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}"

    def renew(self, pieces: Sequence[str], evenly: bool = True) -> Collection[str]:
        """Return the pieces that this worker owns for the next `LEASE_S`.

        With `evenly` each living worker gets a fair share. Without it, the first to ask keeps them all.
        """
        keys = [self._workers_key, self._owners_key]
        arguments = [self.worker, round(LEASE_S * 1000), *pieces, int(evenly)]
        owned = self._client.eval(_RENEW, len(keys), *keys, *arguments)
        return {piece.decode() for piece in owned}

    def owner(self, piece: str) -> str | None:
        """Return the worker that last took a piece."""
        owner = self._client.hget(self._owners_key, piece)
        return owner.decode() if owner else None

    def leave(self) -> None:
        """End the lease now, so that other workers need not wait for this one's pieces."""
        self._client.zrem(self._workers_key, self.worker)
