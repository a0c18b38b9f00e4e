"""The role that each route needs."""

import base64
from typing import Annotated

from fastapi import Depends, HTTPException
from fastapi.concurrency import run_in_threadpool
from fastapi.dependencies.models import Dependant
from fastapi.security import HTTPBearer
from fastapi.security.utils import get_authorization_scheme_param
from starlette.requests import HTTPConnection

from resight.common.errors import InputError
from resight.common.text_files import suggest
from resight_service.api.auth.authenticator import Caller
from resight_service.api.context import Service, service_of
from resight_service.storage.access import Role

PROTOCOL, KEY_PROTOCOL = "resight", "key."
ALLOWED: dict[Role, tuple[Role, ...]] = {
    "gateway": ("gateway", "admin"),
    "viewer": ("viewer", "operator", "admin"),
    "operator": ("operator", "admin"),
    "admin": ("admin",),
}


class Needs(HTTPBearer):
    """FastAPI's own check takes no WebSocket. A browser's has no headers, so it has other ways."""

    def __init__(self, role: Role) -> None:
        super().__init__(scheme_name="key")
        self.role = role

    async def __call__(self, connection: HTTPConnection) -> Caller:  # type: ignore[override]
        service = service_of(connection)
        caller = await identify(connection)
        if caller.role not in ALLOWED[self.role]:
            has = "a token" if caller.token_expires_s else f"a key with the role {caller.role}"
            raise HTTPException(403, f"this needs the role {self.role}, and you sent {has}")
        service.authenticator.count_request(caller)
        _refuse_other_origins(connection, service)
        _refuse_unknown_parameters(connection)
        return caller


class _NeedsOrSigned(Needs):
    async def __call__(self, connection: HTTPConnection) -> Caller | None:  # type: ignore[override]
        query, authenticator = connection.query_params, service_of(connection).authenticator
        if "signature" not in query or "Authorization" in connection.headers:
            return await super().__call__(connection)
        signed = query.get("view", "0"), query.get("expires", ""), query["signature"]
        if not authenticator.admits_crop(connection.path_params["id"], *signed):
            raise HTTPException(
                403, "this address has expired, or was not signed here: read the report again"
            )
        return None


GATEWAY, VIEWER, OPERATOR, ADMIN = (Depends(Needs(role)) for role in ALLOWED)
VIEWER_OR_SIGNED = Depends(_NeedsOrSigned("viewer"))
Gateway = Annotated[Caller, GATEWAY]
Viewer = Annotated[Caller, VIEWER]
Operator = Annotated[Caller, OPERATOR]
Admin = Annotated[Caller, ADMIN]


def declared_role(dependant: Dependant) -> Role | None:
    roles = {one.call.role for one in dependant.dependencies if isinstance(one.call, Needs)}
    return roles.pop() if len(roles) == 1 else None


def check_own_camera(caller: Caller, camera: str) -> None:
    if caller.role == "gateway" and camera not in caller.key.cameras:
        raise InputError(f"this key may not push for camera {camera!r}", "forbidden")


async def identify(connection: HTTPConnection) -> Caller:
    scheme, credential = get_authorization_scheme_param(connection.headers.get("Authorization"))
    for offered in connection.scope.get("subprotocols", []):
        if offered.startswith(KEY_PROTOCOL):
            scheme, credential = "bearer", _from_base64(offered.removeprefix(KEY_PROTOCOL))
    if in_address := connection.scope["type"] == "websocket" and "token" in connection.query_params:
        scheme, credential = "bearer", connection.query_params["token"]
    authenticator, caller = service_of(connection).authenticator, None
    if scheme.lower() == "bearer" and not (
        authenticator.is_current and (caller := authenticator.identify(credential))
    ):
        await run_in_threadpool(authenticator.refresh)
        caller = authenticator.identify(credential)
    if in_address and not (caller and caller.token_expires_s):
        raise HTTPException(401, "'token' must be a live one from POST /v1/tokens, and never a key")
    if not caller:
        raise HTTPException(
            401, "send a valid key as 'Authorization: Bearer KEY'", {"WWW-Authenticate": "Bearer"}
        )
    return caller


def _refuse_other_origins(connection: HTTPConnection, service: Service) -> None:
    """Browsers keep to CORS, except for sockets."""
    origin = connection.headers.get("Origin") if connection.scope["type"] == "websocket" else None
    own = connection.headers.get("Host"), connection.headers.get("X-Forwarded-Host")
    if origin and origin not in service.store.site.allowed_origins and origin.partition("://")[2] not in own:
        raise HTTPException(403, f"the origin {origin!r} is not among the site's allowed_origins")


def _refuse_unknown_parameters(connection: HTTPConnection) -> None:
    """A misspelt filter would otherwise give everything."""
    dependant = connection.scope["route"].dependant
    known = {
        parameter.alias for one in (dependant, *dependant.dependencies) for parameter in one.query_params
    }
    for name in connection.query_params.keys() - known:
        raise InputError(f"unknown parameter {name!r}; {suggest(name, known)}")


def _from_base64(text: str) -> str:
    try:
        return base64.urlsafe_b64decode(text + "==").decode()
    except ValueError:
        return ""
