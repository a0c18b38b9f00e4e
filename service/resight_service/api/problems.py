"""Every error as an RFC 9457 problem document."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError, WebSocketRequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from resight.common.errors import InputError
from resight_service.storage import StorageError
from resight_service.storage.memory import StorageFullError

MEDIA_TYPE = "application/problem+json"
_STATUS_BY_CODE = {"not_json": 400, "forbidden": 403, "not_found": 404, "conflict": 409, "too_large": 413}


class Problem(BaseModel):
    type: str = "about:blank"
    title: str = Field(examples=["Unprocessable Entity"])
    status: int = Field(examples=[422])
    detail: str = Field(examples=["unknown camera 'nort'; did you mean 'north'?"])
    code: str = Field(description="The kind of problem, for programs", examples=["unknown_camera"])


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    content = {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}
    return {status: {"description": HTTPStatus(status).phrase, "content": content} for status in statuses}


def describe(errors: Sequence[Mapping[str, Any]]) -> str:
    """Pydantic's errors in a line. It leaves out the input, which may be a whole image."""
    places = (".".join(map(str, error["loc"])) for error in errors)
    messages = (error["msg"].removeprefix("Value error, ") for error in errors[:5])
    return "; ".join(
        f"{place}: {message}" if place else message for place, message in zip(places, messages, strict=False)
    )


def answer_errors(app: FastAPI) -> None:
    invalid = RequestValidationError, WebSocketRequestValidationError
    for kind in (InputError, *invalid, HTTPException, StorageError, Exception):
        app.add_exception_handler(kind, _answer)


async def _answer(connection: HTTPConnection, error: Exception) -> JSONResponse:
    match error:
        case InputError():
            return problem(_STATUS_BY_CODE.get(error.code, 422), str(error), error.code)
        case RequestValidationError() if error.errors()[0]["type"] == "json_invalid":
            return problem(400, "the body is not JSON", "not_json")
        case RequestValidationError() | WebSocketRequestValidationError():
            return problem(422, describe(error.errors()), "invalid")
        case HTTPException():
            code = "too_large" if error.status_code == 413 else HTTPStatus(error.status_code).name.lower()
            return problem(error.status_code, error.detail, code, error.headers)
        case StorageFullError():
            return problem(503, str(error), "storage_full", {"Retry-After": "5"})
        case StorageError():
            return problem(
                503, "Redis is down or full; try again", "service_unavailable", {"Retry-After": "1"}
            )
    return problem(500, "the service failed; its log has the cause", "internal")


def problem(status: int, detail: str, code: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    document = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, code=code)
    return JSONResponse(document.model_dump(), status, headers, MEDIA_TYPE)
