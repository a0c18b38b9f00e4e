"""The routes for API keys, and for the tokens that stand in for one in a browser."""

import time
from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Query
from pydantic import BaseModel, ConfigDict, Field

from resight_service.api.auth.roles import ADMIN, Admin, Viewer
from resight_service.api.context import Context
from resight_service.api.paging import Cursor, Limit, Listing, slice_page
from resight_service.api.problems import documented
from resight_service.storage.access import REQUESTS_PER_S, ApiKey, Role

router = APIRouter(tags=["access"])


class KeyRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    name: str = Field(min_length=1, max_length=100, examples=["Control room wall"])
    role: Role
    cameras: list[str] = Field([], max_length=1000, description="Those that a gateway may push for")
    requests_per_s: float | None = Field(REQUESTS_PER_S, ge=0.01, le=1e6, description="Null for no limit")


class NewKey(ApiKey):
    key: str = Field(description="Shown only this once")


class Token(BaseModel):
    token: str
    expires: datetime


@router.post("/keys", status_code=201, responses=documented(400, 409, 413))
def create_key(wanted: KeyRequest, service: Context, caller: Admin) -> NewKey:
    """Make a key. Only its digest is stored."""
    service.check_camera(*wanted.cameras)
    service.audit(caller, "create_key", **wanted.model_dump())
    key, secret = service.store.access.create(wanted.name, wanted.role, wanted.cameras, wanted.requests_per_s)
    return NewKey(**dict(key), key=secret)


@router.get("/keys", dependencies=[ADMIN])
def list_keys(service: Context, limit: Limit = 100, cursor: Cursor = None) -> Listing[ApiKey]:
    """The keys, oldest first."""
    items, following = slice_page(service.store.access.all(), cursor, limit)
    return Listing(items=items, next=following)


@router.delete("/keys/{id}", status_code=204, responses=documented(404, 409))
def revoke_key(
    key_id: Annotated[str, Path(alias="id", max_length=100)], service: Context, caller: Admin
) -> None:
    """Revoke a key and its tokens. Its open sockets are closed."""
    service.audit(caller, "revoke_key", id=key_id)
    service.store.access.revoke(key_id)


@router.post("/tokens", status_code=201)
def create_token(
    service: Context, caller: Viewer, lifetime_s: Annotated[int, Query(ge=1, le=3600)] = 600
) -> Token:
    """A viewer's token, for a browser: as `?token=` of the WebSocket, or in place of a key."""
    if caller.token_expires_s:
        raise HTTPException(403, "a token cannot renew itself: ask with a key")
    expires_s = round(time.time()) + lifetime_s
    return Token(
        token=service.authenticator.token(caller.key, expires_s),
        expires=datetime.fromtimestamp(expires_s, UTC),
    )
