"""Answers that may be large. They are worked out bit by bit into a temporary file, and sent from there."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from tempfile import SpooledTemporaryFile

from fastapi import Response
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool
from starlette.types import Receive, Scope, Send

from resight.analytics.export.tables import Rows, write_csv

CHUNK_BYTES = 2**20  # an answer that is no larger stays in memory

_Spool = SpooledTemporaryFile[bytes]


def csv_response(file_stem: str, rows: Rows, time_zone: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{file_stem}.csv"'}
    with _closing_on_error() as file:
        write_csv(rows, time_zone, file)
    return _SpoolResponse(file, "text/csv; charset=utf-8", headers)


def json_response(frame: BaseModel, items: Iterable[BaseModel]) -> Response:
    """Answer with a model whose last field is an empty list, with these items in that list."""
    with _closing_on_error() as file:
        file.write(frame.model_dump_json(by_alias=True).encode().removesuffix(b"]}"))
        for number, item in enumerate(items):
            file.write(b"," * bool(number) + item.model_dump_json(by_alias=True).encode())
        file.write(b"]}")
    return _SpoolResponse(file, "application/json", {})


@contextmanager
def _closing_on_error() -> Iterator[_Spool]:
    with ExitStack() as stack:
        yield stack.enter_context(SpooledTemporaryFile(CHUNK_BYTES))
        stack.pop_all()


class _SpoolResponse(Response):
    """A response that sends a temporary file, and closes it.

    A StreamingResponse would read from the request meanwhile, which runs into the time limit on a body.
    """

    def __init__(self, file: _Spool, media_type: str, headers: dict[str, str]) -> None:
        super().__init__(media_type=media_type, headers={**headers, "Content-Length": str(file.tell())})
        self._file = file

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._file as file:
            file.seek(0)
            await send(
                {"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers}
            )
            while chunk := await run_in_threadpool(file.read, CHUNK_BYTES):
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
            await send({"type": "http.response.body", "body": b""})
