"""Answers that may be large. They are worked out bit by bit into a temporary file, and sent from there."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from tempfile import SpooledTemporaryFile

from fastapi import Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from resight.analytics.export.tables import Rows, write_csv

CHUNK_BYTES = 2**20  # an answer that is no larger stays in memory

_Spool = SpooledTemporaryFile[bytes]


def csv_response(file_stem: str, rows: Rows, time_zone: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{file_stem}.csv"'}
    with _closing_on_error() as file:
        write_csv(rows, time_zone, file)
    return _send(file, "text/csv; charset=utf-8", headers)


def json_response(frame: BaseModel, items: Iterable[BaseModel]) -> Response:
    """Answer with a model whose last field is an empty list, with these items in that list."""
    with _closing_on_error() as file:
        file.write(frame.model_dump_json(by_alias=True).encode().removesuffix(b"]}"))
        for number, item in enumerate(items):
            file.write(b"," * bool(number) + item.model_dump_json(by_alias=True).encode())
        file.write(b"]}")
    return _send(file, "application/json", {})


@contextmanager
def _closing_on_error() -> Iterator[_Spool]:
    with ExitStack() as stack:
        yield stack.enter_context(SpooledTemporaryFile(CHUNK_BYTES))
        stack.pop_all()


def _send(file: _Spool, media_type: str, headers: dict[str, str]) -> Response:
    size = file.tell()
    file.seek(0)
    if size <= CHUNK_BYTES:
        with file:
            return Response(file.read(), media_type=media_type, headers=headers)

    def chunks() -> Iterator[bytes]:
        with file:
            while chunk := file.read(CHUNK_BYTES):
                yield chunk

    return StreamingResponse(
        chunks(), media_type=media_type, headers={**headers, "Content-Length": str(size)}
    )
