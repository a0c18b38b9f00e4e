"""What the routes share: the store, and the check of the key."""

import hmac
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, HTTPException
from fastapi.security import HTTPBearer
from fastapi.security.utils import get_authorization_scheme_param
from starlette.requests import HTTPConnection

from resight.association.rules import LinkKey
from resight.errors import InputError
from resight.site import Camera
from resight.text_files import suggest
from resight_service.storage import Store
from resight_service.storage.access import key_digest


@dataclass(frozen=True)
class Service:
    store: Store
    model_ids: dict[LinkKey, str]
    admin_digest: bytes
    workers_are_warm: Callable[[], bool]

    def camera(self, name: str) -> Camera:
        self.check_camera(name)
        return self.store.site.cameras_by_id[name]

    def check_camera(self, *cameras: str | None) -> None:
        known = self.store.site.cameras_by_id
        for camera in cameras:
            if camera is not None and camera not in known:
                raise InputError(f"unknown camera {camera!r}; {suggest(camera, known)}", "unknown_camera")


async def _service(connection: HTTPConnection) -> Service:
    service: Service = connection.app.state.service
    return service


Context = Annotated[Service, Depends(_service)]


async def refuse_unknown_parameters(connection: HTTPConnection) -> None:
    """A misspelt filter would otherwise give everything."""
    known = {parameter.alias for parameter in connection.scope["route"].dependant.query_params}
    for name in connection.query_params.keys() - known:
        raise InputError(f"unknown parameter {name!r}; {suggest(name, known)}")


class _RequireKey(HTTPBearer):
    """FastAPI's own bearer check takes no WebSocket."""

    async def __call__(self, connection: HTTPConnection, service: Context) -> None:  # type: ignore[override]
        scheme, key = get_authorization_scheme_param(connection.headers.get("Authorization"))
        if scheme.lower() != "bearer" or not hmac.compare_digest(key_digest(key), service.admin_digest):
            raise HTTPException(
                401, "send a valid key as 'Authorization: Bearer KEY'", {"WWW-Authenticate": "Bearer"}
            )


require_key = _RequireKey(scheme_name="key")
