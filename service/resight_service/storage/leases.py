"""Sharing work among workers, so that each piece has one owner and none stays with a dead one."""

import os
import secrets
import socket
from collections.abc import Collection, Sequence

from resight_service.storage.client import Client
from resight_service.storage.keys import Keys

LEASE_S = 4.0

# A worker keeps what it has up to its fair share, and then takes what no living worker has. The first
# few by name get one more, if the work does not divide.
_RENEW = """#!lua
local workers, owners = unpack(KEYS)
local me, lease_ms = unpack(ARGV, 1, 2)
local evenly = table.remove(ARGV) == '1'
local now = redis.call('TIME')
local now_ms = now[1] * 1000 + math.floor(now[2] / 1000)
redis.call('ZADD', workers, now_ms + lease_ms, me)
redis.call('ZREMRANGEBYSCORE', workers, 0, now_ms)
local names, place, mine = redis.call('ZRANGE', workers, 0, -1), 0, {}
for _, name in ipairs(names) do
    if name < me then place = place + 1 end
end
local share = evenly and math.ceil((#ARGV - 2 - place) / #names) or #ARGV
for _, keeping in ipairs({true, false}) do
    for index = 3, #ARGV do
        local owner = redis.call('HGET', owners, ARGV[index])
        local free = not owner or not redis.call('ZSCORE', workers, owner)
        if (keeping and owner == me) or (not keeping and free) then
            if #mine < share then
                table.insert(mine, ARGV[index])
                redis.call('HSET', owners, ARGV[index], me)
            elseif keeping then
                redis.call('HDEL', owners, ARGV[index])
            end
        end
    end
end
return mine
"""


class Leases:
    """One worker's part in one pool of work."""

    def __init__(self, client: Client, keys: Keys, pool: str) -> None:
        self._client, self._keys = client, (keys.workers(pool), keys.owners(pool))
        self.worker = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}"

    def renew(self, pieces: Sequence[str], evenly: bool = True) -> Collection[str]:
        """This worker's pieces, for the next LEASE_S. Unless `evenly`, the first to ask keeps them."""
        mine = self._client.eval(
            _RENEW, 2, *self._keys, self.worker, round(LEASE_S * 1000), *pieces, int(evenly)
        )
        return {piece.decode() for piece in mine}

    def leave(self) -> None:
        self._client.zrem(self._keys[0], self.worker)
