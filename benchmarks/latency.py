"""The time from a POST to its event, at a steady rate. The client is light, as it shares the cores."""

import asyncio
import gc
import json
import time
from collections.abc import Sequence

from load import KEY, Item
from websockets.asyncio.client import connect

CONNECTIONS = 32


def delays_s(port: int, items: Sequence[Item], rate: float, batch: int) -> list[float]:
    """Each counts from when its request was due, so a sender that is held up hides nothing."""
    requests = [_request(items[start : start + batch]) for start in range(0, len(items), batch)]
    gc.freeze()
    began, heard = asyncio.run(_run(port, requests, batch / rate, len(items)))
    return [heard[item["id"]] - began - number // batch * batch / rate for number, item in enumerate(items)]


def _request(items: Sequence[Item]) -> bytes:
    path, content = ("reports", items[0]) if len(items) == 1 else ("reports/batch", {"items": items})
    body = json.dumps(content)
    head = f"POST /v1/{path} HTTP/1.1\r\nHost: here\r\nAuthorization: Bearer {KEY}"
    return f"{head}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


async def _run(port: int, requests: list[bytes], gap_s: float, events: int) -> tuple[float, dict[str, float]]:
    async def send(first: int) -> None:
        await asyncio.sleep(began + first * gap_s - 0.1 - time.monotonic())
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for number in range(first, len(requests), CONNECTIONS):
            await asyncio.sleep(began + number * gap_s - time.monotonic())
            writer.write(requests[number])
            if not (head := await reader.readuntil(b"\r\n\r\n")).startswith(b"HTTP/1.1 2"):
                raise RuntimeError(head)
            await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
        writer.close()

    address, key = f"ws://127.0.0.1:{port}/v1/events?topic=decision", {"Authorization": f"Bearer {KEY}"}
    began, heard = time.monotonic() + 0.3, dict[str, float]()
    async with connect(address, additional_headers=key, proxy=None) as socket, asyncio.TaskGroup() as senders:
        for first in range(CONNECTIONS):
            senders.create_task(send(first))
        while len(heard) < events:
            if (event := json.loads(await socket.recv()))["type"] == "resight.decision.made":
                heard[event["subject"]] = time.monotonic()
    return began, heard
