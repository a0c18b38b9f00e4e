"""The dependencies by which a route declares the role that it needs.

A route that does not use its caller lists `VIEWER` among its dependencies. One that does takes a
parameter of the type `Viewer`. The same holds for the other roles.
"""

from typing import Annotated

from fastapi import Depends, HTTPException
from fastapi.dependencies.models import Dependant
from fastapi.security import HTTPBearer
from starlette.requests import HTTPConnection

from resight.common.errors import InputError
from resight.common.text_files import suggest
from resight_service.api.auth.authenticator import Caller
from resight_service.api.auth.credentials import authenticator_of, identify
from resight_service.storage.access import Role

# For the role that a route needs, the callers' roles that are good enough.
SUFFICIENT_ROLES: dict[Role, tuple[Role, ...]] = {
    "gateway": ("gateway", "admin"),
    "viewer": ("viewer", "operator", "admin"),
    "operator": ("operator", "admin"),
    "admin": ("admin",),
}


class RoleCheck(HTTPBearer):
    """A dependency that checks a request's role, rate, origin and parameter names, and returns its caller.

    It inherits only the entry in the OpenAPI document, as `HTTPBearer`'s own check takes no WebSocket.
    """

    def __init__(self, role: Role, wait_s: float | None = None) -> None:
        super().__init__(scheme_name="key")
        self.role = role
        self._wait_s = wait_s

    async def __call__(self, connection: HTTPConnection) -> Caller:  # type: ignore[override]
        caller = await identify(connection, self._wait_s)
        check_role(caller, self.role)
        authenticator_of(connection).count_request(caller)
        _refuse_other_origins(connection)
        _refuse_unknown_parameters(connection)
        return caller


class _RoleOrSignatureCheck(RoleCheck):
    """A role check that also admits a signed crop URL, which has no caller."""

    async def __call__(self, connection: HTTPConnection) -> Caller | None:  # type: ignore[override]
        query = connection.query_params
        if "signature" not in query or "Authorization" in connection.headers:
            return await super().__call__(connection)
        is_admitted = authenticator_of(connection).admits_crop(
            report_id=connection.path_params["id"],
            view=query.get("view", "0"),
            expires=query.get("expires", ""),
            signature=query["signature"],
        )
        if not is_admitted:
            raise HTTPException(
                403, "this address has expired, or was not signed here: read the report again"
            )
        return None


GATEWAY = Depends(RoleCheck("gateway"))
VIEWER = Depends(RoleCheck("viewer"))
OPERATOR = Depends(RoleCheck("operator"))
ADMIN = Depends(RoleCheck("admin"))
VIEWER_WITHOUT_WAITING = Depends(RoleCheck("viewer", wait_s=1))
VIEWER_OR_SIGNED = Depends(_RoleOrSignatureCheck("viewer"))

Gateway = Annotated[Caller, GATEWAY]
Viewer = Annotated[Caller, VIEWER]
Operator = Annotated[Caller, OPERATOR]
Admin = Annotated[Caller, ADMIN]


def declared_role(route: Dependant) -> Role | None:
    """Return the role that a route needs, or None if it declares none or several."""
    calls = [dependency.call for dependency in route.dependencies]
    roles = {call.role for call in calls if isinstance(call, RoleCheck)}
    return roles.pop() if len(roles) == 1 else None


def check_role(caller: Caller, needed: Role) -> None:
    if caller.role not in SUFFICIENT_ROLES[needed]:
        sent = "a token" if caller.uses_token else f"a key with the role {caller.role}"
        raise HTTPException(403, f"this needs the role {needed}, and you sent {sent}")


def check_may_push(caller: Caller, camera: str) -> None:
    """Refuse a gateway whose key does not name this camera."""
    if caller.role == "gateway" and camera not in caller.key.cameras:
        raise InputError(f"this key may not push for camera {camera!r}", "forbidden")


def _refuse_other_origins(connection: HTTPConnection) -> None:
    """Check a WebSocket's origin, because browsers apply CORS only to HTTP requests."""
    if connection.scope["type"] != "websocket":
        return
    origin = connection.headers.get("Origin")
    if not origin or origin in connection.app.state.reloading.store.site.allowed_origins:
        return
    _, _, origin_host = origin.partition("://")
    our_hosts = (connection.headers.get("Host"), connection.headers.get("X-Forwarded-Host"))
    if origin_host not in our_hosts:
        raise HTTPException(403, f"the origin {origin!r} is not among the site's allowed_origins")


def _refuse_unknown_parameters(connection: HTTPConnection) -> None:
    """Refuse what FastAPI would ignore, so that a misspelt filter does not return everything."""
    route: Dependant = connection.scope["route"].dependant
    known_names: set[str] = set()
    for dependant in (route, *route.dependencies):
        known_names.update(parameter.alias for parameter in dependant.query_params)
    for name in connection.query_params:
        if name not in known_names:
            raise InputError(f"unknown parameter {name!r}; {suggest(name, known_names)}")
