"""Roles, keys, tokens, signed URLs, origins, rate limits and the audit log."""

import base64
import re
from datetime import datetime, timedelta

import httpx
import pytest
from fastapi import APIRouter, routing
from websockets.exceptions import ConnectionClosed, InvalidStatus

from resight_service.api import app
from resight_service.api.auth import authenticator
from resight_service.api.auth.roles import declared_role
from resight_service.operations.signing import SIGNING_STEP_S
from tests.support.running import (
    KEY,
    NOW,
    Api,
    accept,
    accept_and_drain,
    eventually,
    open_socket,
    receive,
    refusal,
    resight,
)
from tests.support.samples import report, submission

ALLOWED_ORIGIN = "https://wall.example.org"
OPEN_PATHS = {"/", "/dashboard", "/docs", "/docs/oauth2-redirect", "/openapi.json", "/healthz", "/readyz"}
# For the role of a key, the roles of the routes that it may call.
MAY_CALL = {
    "gateway": {"gateway"},
    "viewer": {"viewer"},
    "operator": {"viewer", "operator"},
    "admin": {"gateway", "viewer", "operator", "admin"},
}
# Every other route under /v1 is a viewer's, and may only read.
ROLE_BY_ROUTE = {
    "POST reports": "gateway",
    "POST reports/batch": "gateway",
    "POST frames": "gateway",
    "POST heartbeats": "gateway",
    "POST search": "operator",
    "POST watchlist": "operator",
    "GET watchlist": "operator",
    "GET watchlist/alerts": "operator",
    "GET watchlist/x": "operator",
    "GET watchlist/x/picture": "operator",
    "DELETE watchlist/x": "operator",
    "GET reviews/x": "viewer",
    "PATCH reviews/x": "operator",
    "PUT reviews/x": "operator",
    "DELETE reviews/x": "operator",
    "GET training-set": "operator",
    "POST validations": "operator",
    "DELETE validations/x": "operator",
    "GET validations/x/items": "operator",
    "PUT validations/x/items/x": "operator",
    "POST validations/x/finish": "operator",
    "GET validations/x/training-set": "operator",
    "PATCH links/x/x": "operator",
    "GET models/x": "operator",
    "GET keys": "admin",
    "POST keys": "admin",
    "DELETE keys/x": "admin",
    "DELETE reports/x": "admin",
    "DELETE cameras/x/data": "admin",
    "GET audit": "admin",
    "GET dead-letters": "admin",
    "POST dead-letters/replay": "admin",
}


@pytest.fixture
def site_file(site_file):
    site_file.write_text(f'allowed_origins = ["{ALLOWED_ORIGIN.upper()}/"]\n{site_file.read_text()}')
    return site_file


@pytest.fixture
def browser(api):
    """A client that sends no key."""
    with httpx.Client(base_url=api.base_url, trust_env=False, timeout=api.timeout) as client:
        yield client


def new_key(api, role, **settings):
    cameras = ["north"] if role == "gateway" else []
    return api.post("/v1/keys", json={"name": role, "role": role, "cameras": cameras, **settings}).json()


def socket_status(api, query="", **options):
    try:
        with open_socket(api.events_url(query), **options):
            return 101
    except InvalidStatus as error:
        return error.response.status_code


def status_of(api, method, path, credential, body=None):
    headers = {"Authorization": f"Bearer {credential}".strip()}
    if method == "WS":
        return socket_status(api, additional_headers=headers)
    return api.request(method, path, headers=headers, content=body).status_code


def test_every_route_admits_the_roles_that_it_should_and_no_other(api, store):
    credentials = {role: new_key(api, role)["key"] for role in MAY_CALL}
    credentials["token"] = api.post("/v1/tokens").json()["token"]
    may_call = MAY_CALL | {"token": {"viewer"}}
    checked_routes = set()
    flatten = getattr(routing, "iter_route_contexts", iter)  # the oldest FastAPI keeps its routes flat
    for route in flatten(app.create_app(store, lambda: True).routes):
        if route.path in OPEN_PATHS:
            continue
        path = re.sub(r"{.*?}", "x", route.path)
        (method,) = getattr(route, "methods", None) or ["WS"]
        name = f"{method} {path.removeprefix('/v1/')}"
        checked_routes.add(name)
        role = ROLE_BY_ROUTE.get(name, "viewer")
        assert declared_role(route.dependant) == role, name
        if role == "viewer":
            assert method in ("GET", "WS") or name == "POST tokens"

        for bad_credential in ("wrong", ""):  # The key is checked before the broken body is.
            assert status_of(api, method, path, bad_credential, body=b"{") == 401, name
        for caller, credential in credentials.items():
            status = status_of(api, method, path, credential)
            token_renews_itself = caller == "token" and name == "POST tokens"
            if role in may_call[caller] and not token_renews_itself:
                assert status not in (401, 403, 500), (name, caller)
            else:
                assert status == 403, (name, caller)
    assert checked_routes > {*ROLE_BY_ROUTE, "WS events"}


def test_a_route_without_a_role_keeps_the_api_from_starting(store, monkeypatch):
    router = APIRouter()
    router.add_api_route("/open", lambda: None)
    monkeypatch.setattr(app, "ROUTERS", [router])
    with pytest.raises(TypeError, match="declares no role"):
        app.create_app(store, lambda: True)


def test_a_gateway_pushes_for_its_own_cameras_only(api):
    north = submission(1, "north", 0)
    south = submission(1, "south", 40)
    south_frame = {"camera": "south", "time": south["time"], "image": south["image"], "vehicles": []}
    with Api(api.base_url, new_key(api, "gateway")["key"]) as gateway:
        rejected, accepted = gateway.post("/v1/reports/batch", json={"items": [south, north]}).json()["items"]
        assert rejected["result"] == "rejected"
        assert rejected["error"]["code"] == "forbidden"
        assert accepted == {"id": "north-1", "result": "accepted"}
        assert gateway.post("/v1/reports", json=south).status_code == 403
        assert gateway.post("/v1/frames", json=south_frame).status_code == 403
        assert gateway.post("/v1/heartbeats", json={"camera": "south"}).status_code == 403
    assert list(api.decisions()) == ["north-1"]
    assert api.post("/v1/keys", json={"name": "any", "role": "gateway"}).status_code == 422


@pytest.mark.slow
def test_keys_are_stored_hashed_and_revoking_closes_their_sockets_and_tokens(
    api, store, site_file, redis_url, client
):
    options = ("--config", site_file, "--redis-url", redis_url)
    key = resight("keys", "create", "Wall\n2", "--role", "viewer", *options).stdout.strip()
    stored = b"".join(client.dump(name) or b"" for name in client.scan_iter(f"*{store.site.name}*"))
    assert key[-12:].encode() not in stored + api.get("/v1/keys").content + api.get("/v1/audit").content

    key_id = re.search(r"(\w+) +viewer .* Wall\\n2", resight("keys", "list", *options).stdout)[1]
    with Api(api.base_url, key) as viewer, viewer.events() as socket:
        token = viewer.post("/v1/tokens").json()["token"]
        assert socket_status(api, f"token={token}") == 101
        store.access.revoke(key_id)
        assert viewer.get("/v1/status").status_code == 401
        assert socket_status(api, f"token={token}") == 401
        with pytest.raises(ConnectionClosed, match="1008"):
            receive(socket)
    assert "only admin's key" in refusal("keys", "revoke", "admin", *options)


def test_only_a_genuine_token_opens_a_socket_from_the_url(api):
    token = api.post("/v1/tokens").json()["token"]
    _, _, expires_s, _ = token.split(".")
    extended_token = token.replace(expires_s, str(int(expires_s) + 1))
    assert socket_status(api, f"token={token}") == 101
    for credential in (extended_token, KEY, "token.admin.².é"):
        assert socket_status(api, f"token={credential}") == 401


def test_a_browser_can_give_its_key_as_a_subprotocol(api):
    def open_with(key):
        encoded_key = base64.urlsafe_b64encode(key.encode()).decode().rstrip("=")
        return open_socket(api.events_url(), subprotocols=["resight", f"key.{encoded_key}"])

    with open_with(KEY) as socket:
        assert socket.subprotocol == "resight"
    with pytest.raises(InvalidStatus, match="401"):
        open_with("wrong")


def test_a_token_expires_on_time_and_its_socket_is_closed(api, api_clock):
    token = api.post("/v1/tokens", params={"lifetime_s": 3}).json()
    assert datetime.fromisoformat(token["expires"]) == NOW + timedelta(seconds=3)
    with Api(api.base_url, token["token"]) as page, page.events() as socket:
        api_clock.advance(2)
        assert page.get("/v1/status").status_code == 200
        assert socket.ping().wait(60)
        api_clock.advance(1)
        with pytest.raises(ConnectionClosed, match="1008"):
            receive(socket)
        assert page.get("/v1/status").status_code == 401


def test_a_signed_url_gives_its_one_crop_and_nothing_else(api, store, browser):
    first = report(1, "north", 0, "a/b?c")
    accept(store, [first, report(2, "north", 1)])
    url = api.items("/v1/reports?order=oldest")[0]["crop_url"]
    assert browser.get(url).content == first.crops[0]
    assert browser.get(url.replace("a%2Fb%3Fc", "north-2")).status_code == 403
    assert browser.get(url.replace("view=0", "view=1")).status_code == 403
    assert browser.get(url[:-1]).status_code == 403
    assert browser.get(url.replace("crops", "reports")).status_code == 401


def test_a_signed_url_changes_in_steps_and_lasts_ten_minutes_beyond_its_step(api, store, browser, api_clock):
    def crop_url():
        return api.get("/v1/reports/north-1").json()["crop_url"]

    assert api_clock.now_s() % SIGNING_STEP_S == 0
    accept(store, [report(1, "north", 0)])
    url = crop_url()
    api_clock.advance(SIGNING_STEP_S - 1)
    assert crop_url() == url
    api_clock.advance(1)
    assert crop_url() != url

    api_clock.advance(599)
    assert browser.get(url).status_code == 200
    api_clock.advance(1)
    assert browser.get(url).status_code == 403
    assert browser.get(crop_url()).status_code == 200


@pytest.mark.parametrize(
    ("origin", "is_allowed"),
    [(ALLOWED_ORIGIN, True), ("https://other.example.org", False), ("null", False), ("http://[", False)],
)
def test_only_the_allowed_origins_are_let_in(origin, is_allowed, api):
    preflight_headers = {
        "Origin": origin,
        "Access-Control-Request-Method": "GET",
        "Access-Control-Request-Headers": "authorization",
    }
    for response in (
        api.options("/v1/matches", headers=preflight_headers),
        api.get("/v1/matches", headers={"Origin": origin}),
    ):
        assert response.headers.get("Access-Control-Allow-Origin") == (origin if is_allowed else None)
    status = socket_status(api, origin=origin, additional_headers={"Authorization": f"Bearer {KEY}"})
    assert status == (101 if is_allowed else 403)


def test_a_key_over_its_rate_is_told_when_to_come_back_and_slows_no_other(api, api_clock):
    with Api(api.base_url, new_key(api, "viewer", requests_per_s=0.01)["key"]) as viewer:
        assert viewer.get("/v1/status").status_code == 200
        refused = viewer.get("/v1/status")
        assert refused.status_code == 429
        assert refused.headers["Retry-After"] == "100"
        assert api.get("/v1/status").status_code == 200

        api_clock.advance(99)
        assert viewer.get("/v1/status").status_code == 429
        api_clock.advance(1)
        assert viewer.get("/v1/status").status_code == 200


def test_keys_outlive_a_redis_that_comes_back_empty(api, store, client, monkeypatch):
    with Api(api.base_url, new_key(api, "viewer")["key"]) as viewer:
        assert viewer.get("/v1/status").status_code == 200
        client.delete(*client.keys(f"*{store.site.name}*"))
        eventually(lambda: len(store.access.all()) == 2)
        monkeypatch.setattr(authenticator, "TRUSTED_FOR_S", 0)  # The next request must read the keys again.
        assert viewer.get("/v1/status").status_code == 200


def test_searches_reviews_and_deletions_are_audited(api, store):
    accept_and_drain(store, [report(1, "north", 0), report(1, "south", 40)])
    key = new_key(api, "operator", name="=Night\nshift")
    with Api(api.base_url, key["key"]) as operator:
        image = submission(1, "north", 0)["image"]
        assert operator.post("/v1/search", json={"image": image}).status_code == 200
        operator.put("/v1/reviews/south-1", json={"verdict": "confirm"})
    api.delete("/v1/reports/north-1")

    first_page = api.get("/v1/audit?limit=3").json()
    entries = first_page["items"] + api.items(f"/v1/audit?cursor={first_page['next']}")
    assert [(entry["key"], entry["action"], entry["details"].get("report")) for entry in entries] == [
        ("admin", "delete_report", "north-1"),
        (key["id"], "review", "south-1"),
        (key["id"], "search", None),
        ("admin", "create_key", None),
    ]
    search_entry = entries[2]
    assert search_entry["by"] == "=Night\nshift"
    assert len(search_entry["details"]["image_sha256"]) == 64
