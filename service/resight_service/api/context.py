"""What the routes share: the store, and the check of the key."""

import base64
import hmac
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, HTTPException
from fastapi.security import HTTPBearer
from fastapi.security.utils import get_authorization_scheme_param
from starlette.requests import HTTPConnection

from resight.association.rules import LinkKey, Rules
from resight.errors import InputError
from resight.identification.model import Model
from resight.site import Camera
from resight.text_files import suggest
from resight_service.storage import Store
from resight_service.storage.access import key_digest

PROTOCOL, KEY_PROTOCOL = "resight", "key."


@dataclass(frozen=True)
class Service:
    store: Store
    rules: dict[LinkKey, Rules]
    search_model: Model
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
    """FastAPI's own check takes no WebSocket. A browser's has no headers, so its key is a subprotocol."""

    async def __call__(self, connection: HTTPConnection, service: Context) -> None:  # type: ignore[override]
        scheme, key = get_authorization_scheme_param(connection.headers.get("Authorization"))
        for offered in connection.scope.get("subprotocols", []):
            if offered.startswith(KEY_PROTOCOL):
                scheme, key = "bearer", _from_base64(offered.removeprefix(KEY_PROTOCOL))
        if scheme.lower() != "bearer" or not hmac.compare_digest(key_digest(key), service.admin_digest):
            raise HTTPException(
                401, "send a valid key as 'Authorization: Bearer KEY'", {"WWW-Authenticate": "Bearer"}
            )


def _from_base64(text: str) -> str:
    try:
        return base64.urlsafe_b64decode(text + "==").decode()
    except ValueError:
        return ""


require_key = _RequireKey(scheme_name="key")
