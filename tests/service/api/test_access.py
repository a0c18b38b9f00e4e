import re
import time
from datetime import UTC, datetime

import httpx
import pytest
import redis
from fastapi import APIRouter
from fastapi.routing import iter_route_contexts
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from resight_service.api import app
from resight_service.api.auth import authenticator
from resight_service.api.auth.roles import declared_role
from tests.support.running import KEY, Api, accept, drain, eventually, receive, refusal, resight
from tests.support.samples import report, submission

WALL = "https://wall.example.org"
OPEN = {"/", "/dashboard", "/docs", "/docs/oauth2-redirect", "/openapi.json", "/healthz", "/readyz"}
MAY = {
    "gateway": {"gateway"},
    "viewer": {"viewer"},
    "operator": {"viewer", "operator"},
    "admin": {"gateway", "viewer", "operator", "admin"},
}
# Every other route under /v1 is a viewer's, and may only read.
NOT_FOR_VIEWERS = {
    "gateway": "POST reports, POST reports/batch, POST frames, POST heartbeats",
    "operator": "POST search, PUT reviews/x, DELETE reviews/x, "
    "GET training-set, PATCH links/x/x, GET models/x",
    "admin": "GET keys, POST keys, DELETE keys/x, DELETE reports/x, DELETE cameras/x/data, GET audit, "
    "GET dead-letters, POST dead-letters/replay",
}


@pytest.fixture
def site_file(site_file):
    site_file.write_text(f'allowed_origins = ["{WALL.upper()}/"]\n{site_file.read_text()}')
    return site_file


def new_key(api, role, **settings):
    cameras = {"cameras": ["north"]} if role == "gateway" else {}
    return api.post("/v1/keys", json={"name": role, "role": role, **cameras, **settings}).json()


def socket_status(api, query="", **options):
    try:
        with connect(f"ws://127.0.0.1:{api.base_url.port}/v1/events?{query}", proxy=None, **options):
            return 101
    except InvalidStatus as error:
        return error.response.status_code


def test_every_route_admits_the_roles_that_it_should_and_no_other(api, store):
    expected = {route: role for role, routes in NOT_FOR_VIEWERS.items() for route in routes.split(", ")}
    callers = {role: (new_key(api, role)["key"], may) for role, may in MAY.items()}
    callers["token"] = api.post("/v1/tokens").json()["token"], {"viewer"}
    walked = set()
    for route in iter_route_contexts(app.create_app(store, lambda: True).routes):
        if route.path in OPEN:
            continue
        path, (method,) = re.sub(r"{.*?}", "x", route.path), route.methods or ["WS"]
        walked.add(name := f"{method} {path.removeprefix('/v1/')}")
        role = expected.get(name, "viewer")
        assert declared_role(route.dependant) == role, name
        assert role != "viewer" or method in ("GET", "WS") or name == "POST tokens"
        for who, (key, may) in {**callers, "stranger": ("wrong", set()), "nobody": ("", set())}.items():
            headers = {"Authorization": f"Bearer {key}".strip()}
            if method == "WS":
                status = socket_status(api, additional_headers=headers)
            else:
                status = api.request(method, path, headers=headers, content=None if may else b"{").status_code
            refused = (
                401
                if not may
                else 403
                if role not in may or (who, name) == ("token", "POST tokens")
                else None
            )
            assert status == refused if refused else status not in (401, 403, 500), (name, who, status)
    assert walked > {*expected, "WS events"}


def test_a_route_without_a_role_keeps_the_api_from_starting(store, monkeypatch):
    forgotten = APIRouter()
    forgotten.add_api_route("/open", lambda: None)
    monkeypatch.setattr(app, "ROUTERS", [forgotten])
    with pytest.raises(TypeError, match="declares no role"):
        app.create_app(store, lambda: True)


def test_a_gateway_pushes_for_its_own_cameras_only(api):
    own, other = submission(1, "north", 0), submission(1, "south", 40)
    frame = {name: other[name] for name in ("camera", "time", "image")} | {"vehicles": []}
    with Api(api.base_url, new_key(api, "gateway")["key"]) as gateway:
        results = gateway.post("/v1/reports/batch", json={"items": [other, own]}).json()["items"]
        assert [(one["result"], one.get("error", {}).get("code")) for one in results] == [
            ("rejected", "forbidden"),
            ("accepted", None),
        ]
        for path, body in (("reports", other), ("frames", frame), ("heartbeats", {"camera": "south"})):
            assert gateway.post(f"/v1/{path}", json=body).status_code == 403
    assert list(api.decisions()) == ["north-1"]
    assert api.post("/v1/keys", json={"name": "any", "role": "gateway"}).status_code == 422


def test_keys_are_stored_hashed_and_revoking_closes_their_sockets_and_tokens(
    api, store, site_file, redis_url
):
    options = ("--config", site_file, "--redis-url", redis_url)
    key = resight("keys", "create", "Wall\n2", "--role", "viewer", *options).stdout.strip()
    with redis.Redis.from_url(redis_url) as client:
        stored = b"".join(client.dump(name) for name in client.scan_iter(f"*{store.site.name}*"))
    assert key[-12:].encode() not in stored + api.get("/v1/keys").content + api.get("/v1/audit").content
    key_id = re.search(r"(\w+) +viewer .* Wall\\n2", resight("keys", "list", *options).stdout)[1]
    with Api(api.base_url, key) as viewer, viewer.events() as socket:
        token = viewer.post("/v1/tokens").json()["token"]
        assert socket_status(api, f"token={token}") == 101
        store.access.revoke(key_id)
        assert (viewer.get("/v1/status").status_code, socket_status(api, f"token={token}")) == (401, 401)
        with pytest.raises(ConnectionClosed, match="1008"):
            receive(socket)
    assert "only admin's key" in refusal("keys", "revoke", "admin", *options)


def test_a_token_ends_in_time_and_neither_a_forged_one_nor_a_key_opens_a_socket(api):
    token = api.post("/v1/tokens").json()["token"]
    expires_s = token.split(".")[2]
    forged = token.replace(expires_s, str(int(expires_s) + 1))
    assert [socket_status(api, f"token={one}") for one in (token, forged, KEY, "token.admin.².é")] == [
        101,
        401,
        401,
        401,
    ]
    brief = api.post("/v1/tokens", params={"lifetime_s": 3}).json()
    with Api(api.base_url, brief["token"]) as page, page.events() as socket:
        with pytest.raises(ConnectionClosed, match="1008"):
            receive(socket)
        assert datetime.now(UTC) >= datetime.fromisoformat(brief["expires"])
        assert page.get("/v1/status").status_code == 401


def test_a_signed_address_gives_its_one_crop_for_a_while(api, store, monkeypatch):
    accept(store, [first := report(1, "north", 0, "a/b?c"), report(2, "north", 1)])
    address = api.get("/v1/reports", params={"order": "oldest"}).json()["items"][0]["crop_url"]
    with httpx.Client(base_url=api.base_url, trust_env=False) as browser:
        assert browser.get(address).content == first.crops[0]
        others = address.replace("a%2Fb%3Fc", "north-2"), address.replace("view=0", "view=1"), address[:-1]
        assert [browser.get(one).status_code for one in others] == [403] * 3
        assert browser.get(address.replace("crops", "reports")).status_code == 401
        monkeypatch.setattr(authenticator, "SIGNED_STEPS", 0)
        assert browser.get(api.get("/v1/reports/north-2").json()["crop_url"]).status_code == 403


def test_only_the_allowed_origins_are_let_in(api):
    asking = {"Access-Control-Request-Method": "GET", "Access-Control-Request-Headers": "authorization"}
    key = {"Authorization": f"Bearer {KEY}"}
    for origin, allowed in (
        (WALL, True),
        ("https://other.example.org", False),
        ("null", False),
        ("http://[", False),
    ):
        for response in (
            api.options("/v1/matches", headers={"Origin": origin} | asking),
            api.get("/v1/matches", headers={"Origin": origin}),
        ):
            assert response.headers.get("Access-Control-Allow-Origin") == (origin if allowed else None)
        assert socket_status(api, origin=origin, additional_headers=key) == (101 if allowed else 403)


def test_a_key_over_its_rate_is_told_when_to_come_back_and_slows_no_other(api):
    with Api(api.base_url, new_key(api, "viewer", requests_per_s=0.01)["key"]) as viewer:
        first, second = viewer.get("/v1/status"), viewer.get("/v1/status")
    assert (first.status_code, second.status_code, api.get("/v1/status").status_code) == (200, 429, 200)
    assert 50 < int(second.headers["Retry-After"]) <= 100


def test_keys_outlive_a_redis_that_comes_back_empty(api, store, redis_url):
    made = new_key(api, "viewer")
    with Api(api.base_url, made["key"]) as viewer, redis.Redis.from_url(redis_url) as client:
        assert viewer.get("/v1/status").status_code == 200
        client.delete(*client.keys(f"*{store.site.name}*"))
        eventually(lambda: len(store.access.all()) == 2, 30)
        time.sleep(authenticator.TRUSTED_FOR_S)
        assert viewer.get("/v1/status").status_code == 200


def test_searches_reviews_and_deletions_are_audited(api, store):
    accept(store, [report(1, "north", 0), report(1, "south", 40)])
    drain(store)
    made = new_key(api, "operator", name="=Night\nshift")
    with Api(api.base_url, made["key"]) as operator:
        assert (
            operator.post("/v1/search", json={"image": submission(1, "north", 0)["image"]}).status_code == 200
        )
        operator.put("/v1/reviews/south-1", json={"verdict": "confirm"})
    api.delete("/v1/reports/north-1")
    first = api.get("/v1/audit", params={"limit": 3}).json()
    entries = first["items"] + api.get("/v1/audit", params={"cursor": first["next"]}).json()["items"]
    assert [(one["key"], one["action"], one["details"].get("report")) for one in entries] == [
        ("admin", "delete_report", "north-1"),
        (made["id"], "review", "south-1"),
        (made["id"], "search", None),
        ("admin", "create_key", None),
    ]
    assert (entries[2]["by"], len(entries[2]["details"]["image_sha256"])) == ("=Night\nshift", 64)
