"""A stream's address. It may hold a password or a token anywhere, so no part of it is ever shown."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

from resight.common.errors import InputError

SCHEMES = ("rtsp", "rtsps", "http", "https")
_VARIABLE = re.compile(r"\$\{(\w+)\}")
# What a URL parser would read, up to a path with no @ in it or a query. Any other @ ends a password.
_PLAIN = re.compile(r"(?:(?P<login>[^/?#]*)@)?(?P<host>[\w.-]+(:\d+)?)/[^@?]*(\?|$)")


@dataclass(frozen=True)
class Address:
    written: str = field(repr=False)

    @staticmethod
    def is_one(written: str) -> bool:
        return "://" in written or bool(_VARIABLE.match(written))

    def __post_init__(self) -> None:
        if not _VARIABLE.match(self.written):
            _parts(self.written)

    def urls(self) -> list[str]:
        """What to try in turn: `%40` in a password may be meant as `@`, or as it stands.

        Variables are read only now, so roles that open no stream need no password.
        """
        if _VARIABLE.match(self.written):
            scheme, user, password, place = _parts(_expand(self.written).strip())
        else:
            scheme, user, password, place = map(_expand, _parts(self.written))
            if not password:  # one variable may hold both
                user, _, password = user.partition(":")
        if not user and not password:
            return [f"{scheme}://{place}"]
        readings = (unquote(user), unquote(password)), (user, password)
        logins = (":".join(quote(part, safe="") for part in reading) for reading in readings)
        return [f"{scheme}://{login}@{place}" for login in dict.fromkeys(logins)]


def _parts(address: str) -> tuple[str, str, str, str]:
    """Scheme, user, password and the rest. A URL parser would end the password at a `#`, `/` or `?`."""
    scheme, _, rest = address.partition("://")
    if plain := _PLAIN.match(rest):
        login, place = plain["login"] or "", rest[plain.start("host") :]
    else:
        login, _, place = rest.rpartition("@")
    if scheme.lower() not in SCHEMES or not place:
        raise InputError(f"a stream's address must be SCHEME://HOST/PATH, with one of {', '.join(SCHEMES)}")
    user, _, password = login.partition(":")
    return scheme.lower(), user, password, place


def _expand(text: str) -> str:
    for name in _VARIABLE.findall(text):
        if name not in os.environ:
            raise InputError(f"its source names the environment variable {name}, which is not set")
    return _VARIABLE.sub(lambda found: os.environ[found[1]], text)
