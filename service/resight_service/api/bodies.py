"""Reading a request's body, within a limit."""

from collections.abc import Collection
from typing import Any

from fastapi import Request
from pydantic_core import from_json
from starlette.types import Message

from resight.errors import InputError

MAX_BODY_BYTES = 32 * 2**20


def is_multipart(request: Request) -> bool:
    return request.headers.get("Content-Type", "").lower().startswith("multipart/form-data")


async def read_json(request: Request) -> Any:
    body = await _limited(request).body()
    try:
        return from_json(body.removeprefix(b"\xef\xbb\xbf"), cache_strings=False)
    except ValueError as error:
        raise InputError(f"the body is not JSON: {error}", "not_json") from error


async def read_form(request: Request, lists: Collection[str] = ()) -> dict[str, Any]:
    """A form in the shape of JSON. Empty fields count as left out, and those in `lists` may be repeated."""
    async with _limited(request).form(max_files=1, max_fields=200, max_part_size=MAX_BODY_BYTES) as form:
        fields: dict[str, Any] = {
            name: value if isinstance(value, str) else await value.read()
            for name, value in form.items()
            if value
        }
        fields |= {name: form.getlist(name) for name in lists if name in fields}
    if isinstance(fields.get("box"), str):
        fields["box"] = fields["box"].strip("[] ").split(",")
    return fields


def _limited(request: Request) -> Request:
    too_large = InputError(f"the body is larger than {MAX_BODY_BYTES // 2**20} MiB", "too_large")
    if int(request.headers.get("Content-Length", 0)) > MAX_BODY_BYTES:
        raise too_large
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if received > MAX_BODY_BYTES:
            raise too_large
        return message

    return Request(request.scope, receive)
