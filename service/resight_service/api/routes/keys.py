"""The routes for API keys, and for the tokens that stand in for one in a browser."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Query
from pydantic import BaseModel, ConfigDict, Field

from resight_service.api.auth.roles import ADMIN, Admin, Viewer
from resight_service.api.context import Context
from resight_service.api.paging import Cursor, Limit, Listing, slice_page
from resight_service.api.problems import problem_responses
from resight_service.storage.access import REQUESTS_PER_S, ApiKey, Role

router = APIRouter(tags=["access"])


class KeyRequest(BaseModel):
    """The settings of an API key to create."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    name: str = Field(min_length=1, max_length=100, examples=["Control room wall"])
    role: Role
    cameras: list[str] = Field([], max_length=1000, description="The cameras that a gateway may push for")
    requests_per_s: float | None = Field(REQUESTS_PER_S, ge=0.01, le=1e6, description="Null for no limit")


class NewKey(ApiKey):
    """An API key that was just created, with its secret."""

    key: str = Field(description="The secret, which is shown only this once")


class Token(BaseModel):
    """A short-lived credential with the role viewer."""

    token: str
    expires: datetime


@router.post("/keys", status_code=201, responses=problem_responses(400, 409, 413))
def create_key(settings: KeyRequest, service: Context, caller: Admin) -> NewKey:
    """Create a key. Only its digest is stored."""
    service.check_cameras(*settings.cameras)
    service.audit(caller, "create_key", **settings.model_dump())
    key, secret = service.store.access.create(
        name=settings.name,
        role=settings.role,
        cameras=settings.cameras,
        requests_per_s=settings.requests_per_s,
    )
    return NewKey(**dict(key), key=secret)


@router.get("/keys", dependencies=[ADMIN])
def list_keys(service: Context, limit: Limit = 100, cursor: Cursor = None) -> Listing[ApiKey]:
    """List the keys, oldest first."""
    items, next_cursor = slice_page(service.store.access.all(), cursor, limit)
    return Listing(items=items, next=next_cursor)


@router.delete("/keys/{id}", status_code=204, responses=problem_responses(404, 409))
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
    """Create a viewer's token for a browser. Send it in place of a key, or as the WebSocket's `?token=`."""
    if caller.uses_token:
        raise HTTPException(403, "a token cannot renew itself: ask with a key")
    expires_s = round(service.clock.now_s()) + lifetime_s
    return Token(
        token=service.authenticator.token(caller.key, expires_s),
        expires=datetime.fromtimestamp(expires_s, UTC),
    )
