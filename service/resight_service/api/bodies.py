"""Reading a request's body, for the routes that take pictures."""

from codecs import BOM_UTF8
from collections.abc import Collection
from typing import Any, TypeVar

from fastapi import Request
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from resight.common.errors import InputError
from resight_service.api.limits import MAX_BODY_BYTES, allow_large_body
from resight_service.api.problems import describe_errors

MAX_FORM_FIELDS = 200

Body = TypeVar("Body", bound=BaseModel)


async def read_json_or_form(request: Request, list_fields: Collection[str] = ()) -> Any:
    """Read a JSON body, or a multipart form in the same shape. A form may repeat its `list_fields`."""
    content_type = request.headers.get("Content-Type", "").lower()
    if content_type.startswith("multipart/form-data"):
        return await _read_form(request, list_fields)
    return await read_json(request)


async def read_json(request: Request) -> Any:
    allow_large_body(request.scope)
    body = await request.body()
    try:
        return from_json(body.removeprefix(BOM_UTF8), cache_strings=False)
    except ValueError as error:
        raise InputError(f"the body is not JSON: {error}", "not_json") from error


def validate_body(model: type[Body], body: Any) -> Body:
    """Return the body as an instance of `model`, or raise an `InputError` that names the bad fields."""
    try:
        return model.model_validate(body)
    except ValidationError as error:
        raise InputError(describe_errors(error.errors())) from error


async def _read_form(request: Request, list_fields: Collection[str]) -> dict[str, Any]:
    allow_large_body(request.scope)
    fields: dict[str, Any] = {}
    async with request.form(max_files=1, max_fields=MAX_FORM_FIELDS, max_part_size=MAX_BODY_BYTES) as form:
        for name, value in form.items():
            if not value:  # An empty field counts as left out.
                continue
            if name in list_fields:
                fields[name] = form.getlist(name)
            elif isinstance(value, str):
                fields[name] = value
            else:
                fields[name] = await value.read()
    if isinstance(fields.get("box"), str):  # "1,2,3,4" or "[1, 2, 3, 4]"
        fields["box"] = fields["box"].strip("[] ").split(",")
    return fields
