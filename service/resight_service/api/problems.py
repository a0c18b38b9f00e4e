"""Turning every error into an RFC 9457 problem document."""

import asyncio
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
from resight_service.storage.blobs import BlobStoreError
from resight_service.storage.memory import StorageFullError

MEDIA_TYPE = "application/problem+json"
MAX_ERRORS_DESCRIBED = 5
_STATUS_BY_CODE = {"not_json": 400, "forbidden": 403, "not_found": 404, "conflict": 409, "too_large": 413}


class Problem(BaseModel):
    """An error, as an RFC 9457 problem document."""

    type: str = "about:blank"
    title: str = Field(examples=["Unprocessable Entity"])
    status: int = Field(examples=[422])
    detail: str = Field(examples=["unknown camera 'nort'; did you mean 'north'?"])
    code: str = Field(description="The kind of problem, for programs", examples=["unknown_camera"])


def problem_responses(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """Return the OpenAPI `responses` of a route that can fail with these statuses."""
    content = {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}
    return {status: {"description": HTTPStatus(status).phrase, "content": content} for status in statuses}


def describe_errors(errors: Sequence[Mapping[str, Any]]) -> str:
    """Put Pydantic's errors on one line. The line leaves out their input, which may be a whole image."""
    descriptions = []
    for error in errors[:MAX_ERRORS_DESCRIBED]:
        field = ".".join(str(part) for part in error["loc"])
        message = error["msg"].removeprefix("Value error, ")
        descriptions.append(f"{field}: {message}" if field else message)
    return "; ".join(descriptions)


def add_error_handlers(app: FastAPI) -> None:
    # A handler for `Exception` alone would not do: Starlette raises again whatever that one handles.
    for error_type in (
        InputError,
        RequestValidationError,
        WebSocketRequestValidationError,
        HTTPException,
        StorageError,
        Exception,
    ):
        app.add_exception_handler(error_type, _handle_error)


async def _handle_error(connection: HTTPConnection, error: Exception) -> JSONResponse:
    match error:
        case InputError():
            return problem_response(_STATUS_BY_CODE.get(error.code, 422), str(error), error.code)
        case RequestValidationError() if error.errors()[0]["type"] == "json_invalid":
            return problem_response(400, "the body is not JSON", "not_json")
        case RequestValidationError() | WebSocketRequestValidationError():
            return problem_response(422, describe_errors(error.errors()), "invalid")
        case HTTPException():
            code = "too_large" if error.status_code == 413 else HTTPStatus(error.status_code).name.lower()
            return problem_response(error.status_code, error.detail, code, error.headers)
        case StorageFullError():
            return problem_response(503, str(error), "storage_full", {"Retry-After": "5"})
        case BlobStoreError():
            return problem_response(503, str(error), "storage_unavailable", {"Retry-After": "5"})
        case StorageError():
            disk_space = connection.app.state.reloading.store.disk_space
            if fault := await asyncio.to_thread(disk_space.fault_behind, error):
                return problem_response(503, f"{fault}; try again", "storage_full", {"Retry-After": "5"})
            return problem_response(
                503,
                "Redis is down, or its memory or disk is full; try again",
                "service_unavailable",
                {"Retry-After": "1"},
            )
    return problem_response(500, "the service failed; its log has the cause", "internal")


def problem_response(
    status: int, detail: str, code: str, headers: Mapping[str, str] | None = None
) -> JSONResponse:
    document = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, code=code)
    return JSONResponse(document.model_dump(), status_code=status, headers=headers, media_type=MEDIA_TYPE)
