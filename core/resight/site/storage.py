"""The site file's `[storage]` table: where the service keeps what no longer needs Redis's memory."""

import re
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, PlainValidator, ValidationInfo, model_validator

from resight.site.table import Name, Table, local_path

_BUCKET_URL = re.compile(r"s3://(?P<name>[\w.-]+)(?P<prefix>(/[\w.=+-]+)*)/?", re.IGNORECASE | re.ASCII)


class Bucket(NamedTuple):
    """A place in S3-compatible storage."""

    name: str
    prefix: str  # with no slash at either end; it may be empty


def _parse_url(written: Any, info: ValidationInfo) -> Bucket | Path:
    if isinstance(written, Bucket | Path):
        return written
    if not isinstance(written, str) or not written.strip():
        raise ValueError('must be a folder or "s3://BUCKET/PREFIX", in quotes')
    if not re.match(r"s3:|\w+://", written.strip(), re.IGNORECASE):
        return Path(local_path(written, info))
    parts = _BUCKET_URL.fullmatch(written.strip())
    if not parts or {".", ".."} & set(parts["prefix"].split("/")):
        # The message does not repeat the value, because an address may hold a password.
        raise ValueError(
            'must be a folder or "s3://BUCKET/PREFIX", of letters, digits and . _ - = +. '
            "A server's address goes in 'endpoint', and its keys in the environment"
        )
    return Bucket(parts["name"], parts["prefix"].strip("/"))


def _check_endpoint(written: str) -> str:
    parts = urlsplit(written.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.username or parts.query:
        raise ValueError('must be an address with no password, such as "https://s3.example.org"')
    return parts.geturl().removesuffix("/")


class Storage(Table):
    """A folder or a bucket for old crops, pair scores and signatures, and for the history."""

    url: Annotated[Bucket | Path, PlainValidator(_parse_url)]
    endpoint: Annotated[str, AfterValidator(_check_endpoint)] | None = None
    region: Name | None = None

    @model_validator(mode="after")
    def _check_bucket_settings(self) -> Self:
        if isinstance(self.url, Path) and (self.endpoint or self.region):
            raise ValueError('endpoint and region need a url of the form "s3://BUCKET/PREFIX"')
        return self
