"""Reading a request's body, for the routes that take pictures."""

from collections.abc import Collection
from typing import Any

from fastapi import Request
from pydantic_core import from_json

from resight.common.errors import InputError
from resight_service.api.limits import MAX_BODY_BYTES, allow_large_body


def is_multipart(request: Request) -> bool:
    return request.headers.get("Content-Type", "").lower().startswith("multipart/form-data")


async def read_json(request: Request) -> Any:
    allow_large_body(request.scope)
    body = await request.body()
    try:
        return from_json(body.removeprefix(b"\xef\xbb\xbf"), cache_strings=False)
    except ValueError as error:
        raise InputError(f"the body is not JSON: {error}", "not_json") from error


async def read_form(request: Request, lists: Collection[str] = ()) -> dict[str, Any]:
    """A form in the shape of JSON. Empty fields count as left out, and those in `lists` may be repeated."""
    allow_large_body(request.scope)
    async with request.form(max_files=1, max_fields=200, max_part_size=MAX_BODY_BYTES) as form:
        fields: dict[str, Any] = {
            name: value if isinstance(value, str) else await value.read()
            for name, value in form.items()
            if value
        }
        fields |= {name: form.getlist(name) for name in lists if name in fields}
    if isinstance(fields.get("box"), str):
        fields["box"] = fields["box"].strip("[] ").split(",")
    return fields
