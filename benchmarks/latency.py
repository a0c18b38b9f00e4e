"""Measures the time from a POST to its event, at a steady rate.

The client writes its requests by hand to stay light, as it shares the cores with the service.
"""

import asyncio
import gc
import json
import time
from collections.abc import Sequence

from load import KEY, Item
from websockets.asyncio.client import connect

CONNECTIONS = 32
START_DELAY_S = 0.3  # for the WebSocket to connect
CONNECT_AHEAD_S = 0.1  # of a connection's first request


def delays_s(port: int, items: Sequence[Item], rate: float, batch: int) -> list[float]:
    """Push `rate` items a second, `batch` in a request, and return the delay of each item's event.

    A delay counts from when the request was due, so a sender that is held up hides nothing.
    """
    requests = [_request(items[start : start + batch]) for start in range(0, len(items), batch)]
    gap_s = batch / rate
    gc.freeze()  # so that a collection in this process does not count as delay
    start_s, event_times_s = asyncio.run(_send_and_listen(port, requests, gap_s, len(items)))
    delays = []
    for number, item in enumerate(items):
        due_s = start_s + (number // batch) * gap_s
        delays.append(event_times_s[item["id"]] - due_s)
    return delays


def _request(items: Sequence[Item]) -> bytes:
    if len(items) == 1:
        path = "/v1/reports"
        body = json.dumps(items[0])
    else:
        path = "/v1/reports/batch"
        body = json.dumps({"items": items})
    head = f"POST {path} HTTP/1.1\r\nHost: here\r\nAuthorization: Bearer {KEY}"
    return f"{head}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


async def _send_and_listen(
    port: int, requests: list[bytes], gap_s: float, report_count: int
) -> tuple[float, dict[str, float]]:
    """Return when the first request was due, and when each report's first decision was heard."""
    start_s = time.monotonic() + START_DELAY_S

    async def send_from(first: int) -> None:
        await asyncio.sleep(start_s + first * gap_s - CONNECT_AHEAD_S - time.monotonic())
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for number in range(first, len(requests), CONNECTIONS):
            await asyncio.sleep(start_s + number * gap_s - time.monotonic())
            writer.write(requests[number])
            await _read_response(reader)
        writer.close()

    address = f"ws://127.0.0.1:{port}/v1/events?topic=decision"
    headers = {"Authorization": f"Bearer {KEY}"}
    event_times_s: dict[str, float] = {}
    async with (
        connect(address, additional_headers=headers, proxy=None) as socket,
        asyncio.TaskGroup() as senders,
    ):
        for first in range(CONNECTIONS):
            senders.create_task(send_from(first))
        while len(event_times_s) < report_count:
            event = json.loads(await socket.recv())
            if event["type"] == "resight.decision.made":
                event_times_s[event["subject"]] = time.monotonic()
    return start_s, event_times_s


async def _read_response(reader: asyncio.StreamReader) -> None:
    head = await reader.readuntil(b"\r\n\r\n")
    if not head.startswith(b"HTTP/1.1 2"):
        raise RuntimeError(head)
    _, _, after_name = head.partition(b"content-length:")
    body_length = int(after_name.split()[0])
    await reader.readexactly(body_length)
