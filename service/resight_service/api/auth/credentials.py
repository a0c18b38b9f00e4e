"""Finding the key or token in a request, and the caller that it belongs to.

It is usually in the Authorization header. A browser cannot set that on a WebSocket, so it may instead
offer a key as a subprotocol, or put a token in the URL.
"""

import base64
from contextlib import suppress

from fastapi import HTTPException
from fastapi.concurrency import run_in_threadpool
from fastapi.security.utils import get_authorization_scheme_param
from starlette.requests import HTTPConnection

from resight_service.api.auth.authenticator import Authenticator, Caller
from resight_service.api.deadlines import call_within

SUBPROTOCOL = "resight"
KEY_SUBPROTOCOL_PREFIX = "key."  # followed by the key in base64


async def identify(connection: HTTPConnection, wait_s: float | None = None) -> Caller:
    """Return the sender of a request, or raise a 401.

    If Redis gives no newer keys within `wait_s`, it counts as down, and the keys in memory stay valid.
    """
    authenticator = authenticator_of(connection)
    if connection.scope["type"] == "websocket" and "token" in connection.query_params:
        caller = await _look_up(authenticator, connection.query_params["token"], wait_s)
        if caller is None or not caller.uses_token:  # URLs end up in logs, so a key must not work here.
            raise HTTPException(401, "'token' must be a live one from POST /v1/tokens, and never a key")
        return caller

    credential = _credential_in_headers(connection)
    caller = None if credential is None else await _look_up(authenticator, credential, wait_s)
    if caller is None:
        detail = "send a valid key as 'Authorization: Bearer KEY'"
        raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
    return caller


async def _look_up(authenticator: Authenticator, credential: str, wait_s: float | None) -> Caller | None:
    if authenticator.has_fresh_keys and (caller := authenticator.identify(credential)):
        return caller
    # Either the keys in memory are stale, or this key may have been created a moment ago.
    if wait_s is None:
        await run_in_threadpool(authenticator.refresh)
    else:
        with suppress(TimeoutError):
            await call_within(wait_s, authenticator.refresh)
    return authenticator.identify(credential)


def _credential_in_headers(connection: HTTPConnection) -> str | None:
    for subprotocol in reversed(connection.scope.get("subprotocols", [])):
        if subprotocol.startswith(KEY_SUBPROTOCOL_PREFIX):
            return _from_base64(subprotocol.removeprefix(KEY_SUBPROTOCOL_PREFIX))
    scheme, credential = get_authorization_scheme_param(connection.headers.get("Authorization"))
    return credential if scheme.lower() == "bearer" else None


def _from_base64(text: str) -> str:
    try:
        return base64.urlsafe_b64decode(text + "==").decode()
    except ValueError:
        return ""


def authenticator_of(connection: HTTPConnection) -> Authenticator:
    authenticator: Authenticator = connection.app.state.authenticator
    return authenticator
