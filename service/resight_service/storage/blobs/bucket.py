"""Blobs as objects in S3-compatible storage. obstore reads the keys from the usual AWS variables."""

import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cached_property
from typing import Any

from obstore.exceptions import BaseError
from obstore.store import S3Store

from resight.site.storage import Bucket
from resight_service.storage.blobs.protocol import BlobStoreError, ByteRange

READ_TIMEOUT = timedelta(seconds=5)  # of silence
WRITE_TIMEOUT = timedelta(seconds=60)  # for a whole blob
CONNECT_TIMEOUT = timedelta(seconds=2)
# After a slow failure, requests are refused for this many times as long as it took, up to a limit.
# So a server that hangs takes only a small share of a matcher's time.
SLOW_FAILURE_S = 1
PAUSE_PER_FAILED_S = 10
MAX_PAUSE_S = 30
MAX_CAUSE_LENGTH = 300


class BucketStore:
    """A `BlobStore` with an object for each blob."""

    folder = None

    def __init__(self, bucket: Bucket, endpoint: str | None, region: str | None) -> None:
        self.location = f"s3://{bucket.name}/{bucket.prefix}"
        self._bucket = bucket
        settings = {"endpoint": endpoint, "region": region}
        self._settings: dict[str, Any] = {key: value for key, value in settings.items() if value}
        self._paused_until_s = 0.0
        self._last_failure = ""

    def put(self, key: str, content: bytes) -> None:
        with self._naming_failures():
            self._writer.put(key, content, use_multipart=False)

    def get(self, key: str) -> bytes | None:
        with self._naming_failures(), suppress(FileNotFoundError):
            return bytes(self._reader.get(key).bytes())
        return None

    def get_ranges(self, key: str, ranges: Sequence[ByteRange]) -> list[bytes] | None:
        starts = [part.start for part in ranges]
        lengths = [part.length for part in ranges]
        with self._naming_failures(), suppress(FileNotFoundError):
            return [bytes(part) for part in self._reader.get_ranges(key, starts=starts, lengths=lengths)]
        return None

    def delete(self, keys: Iterable[str]) -> None:
        if listed := list(keys):
            with self._naming_failures():
                self._writer.delete(listed)

    def sizes(self, prefix: str = "") -> dict[str, int]:
        with self._naming_failures():
            return {blob["path"]: blob["size"] for blob in self._reader.list(prefix or None).collect()}

    def delete_drafts(self) -> None:
        """There are none, as each blob goes in one request."""

    @cached_property
    def _reader(self) -> S3Store:
        return self._connect(READ_TIMEOUT)

    @cached_property
    def _writer(self) -> S3Store:
        return self._connect(WRITE_TIMEOUT)

    def _connect(self, silence: timedelta) -> S3Store:
        return S3Store(
            self._bucket.name,
            prefix=self._bucket.prefix,
            client_options={
                "allow_http": True,  # only an endpoint that says http:// uses it
                "connect_timeout": CONNECT_TIMEOUT,
                "read_timeout": silence,
                "timeout": WRITE_TIMEOUT,
            },
            retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=1)},
            **self._settings,
        )

    @contextmanager
    def _naming_failures(self) -> Iterator[None]:
        started_s = time.monotonic()
        if started_s < self._paused_until_s:
            raise BlobStoreError(self._last_failure)
        try:
            yield
        except (BaseError, OSError) as error:
            took_s = time.monotonic() - started_s
            self._last_failure = f"cannot use the storage {self.location}: {_cause(error)}"
            if took_s > SLOW_FAILURE_S:
                self._paused_until_s = time.monotonic() + min(PAUSE_PER_FAILED_S * took_s, MAX_PAUSE_S)
            raise BlobStoreError(self._last_failure) from error


def _cause(error: Exception) -> str:
    """Return the heart of obstore's long message: the server's own error, or else the innermost one."""
    text = str(error)
    if reply := re.search(r"<Code>(.*?)</Code>.*?<Message>(.*?)</Message>", text):
        return f"{reply[2]} ({reply[1]})"[:MAX_CAUSE_LENGTH]
    if "TimedOut" in text:
        return "the server does not answer in time"
    messages = re.findall(r'message: "(.*?)"', text)
    summary, _, _ = text.partition("\n")
    return str(messages[-1] if messages else summary)[:MAX_CAUSE_LENGTH]
