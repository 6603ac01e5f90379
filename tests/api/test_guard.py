import re

import pytest
from fastapi import APIRouter

from somwatch_service.api import app, health, limits
from somwatch_service.store import Store
from tests.api.plant import client_for

TOKENS = {role: f"{role}-0123456789abcdef" for role in ("read", "operate", "admin")}


@pytest.fixture(scope="module")
def open_client():
    return client_for(Store.in_memory())


@pytest.fixture(scope="module")
def locked():
    return client_for(Store.in_memory(), **{f"{role}_token": token for role, token in TOKENS.items()})


def bearer(role):
    return {"Authorization": f"Bearer {TOKENS[role]}"}


def least_role(client, method, path):
    for role in (None, *TOKENS):
        status = client.request(method, path, headers=bearer(role) if role else {}).status_code
        if status not in (401, 403):
            return role
        assert status == (403 if role else 401)
    pytest.fail(f"nobody may {method} {path}")


def test_every_route_needs_the_role_that_is_documented(locked):
    found = {
        (method, path): least_role(locked, method, re.sub(r"{\w+}", "1", path))
        for path, methods in locked.get("/openapi.json").json()["paths"].items()
        for method in methods
        if path != "/v1/events"
    }
    operating = {"/v1/readings", "/v1/alarms/{id}/{action}", "/v1/alarms/{id}/teach"}
    operating |= {"/v1/alarms/{action}", "/v1/alarms/{id}/notes", "/v1/alarms/{id}/outcome"}
    operating |= {"/v1/receivers/{name}/resend", "/v1/dead-letters/retry", "/v1/assets/{asset}/teach"}
    for (method, path), role in found.items():
        if path in ("/healthz", "/readyz"):
            assert role is None
        elif method == "get" or path == "/v1/classify":
            assert role == "read", path
        else:
            assert role == ("operate" if path in operating else "admin"), path
    assert locked.get("/v1/events").status_code == 401


def test_a_route_that_declares_nothing_is_closed(monkeypatch):
    router = APIRouter()
    router.get("/forgotten")(lambda: "plant data")
    monkeypatch.setattr(health, "probes", router)
    monkeypatch.setattr(app, "_routes", app._routes.__wrapped__)  # built afresh, and not kept
    client = client_for(Store.in_memory(), **{f"{role}_token": token for role, token in TOKENS.items()})
    assert least_role(client, "GET", "/forgotten") == "admin"
    assert least_role(client, "GET", "/v1/no-such-route") == "read"


@pytest.mark.parametrize("header", [b"Bearer wrong", b"Bearer ", b"Bearer \xe9", TOKENS["admin"].encode()])
def test_a_bad_token_is_refused_before_the_body_is_looked_at(locked, header):
    reply = locked.post("/v1/readings", content=b"{", headers={b"Authorization": header})
    assert (reply.status_code, reply.headers["www-authenticate"]) == (401, "Bearer")


def test_status_tells_a_caller_its_role(locked, open_client):
    assert locked.get("/v1/status", headers=bearer("operate")).json()["role"] == "operate"
    assert open_client.get("/v1/status").json()["role"] == "admin"


def test_readiness_gives_its_reasons_only_with_a_token(locked):
    assert "no model" not in locked.get("/readyz").text
    assert "no model" in locked.get("/readyz", headers=bearer("read")).text


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:8000", 200), ("[::1]:1", 200), ("other.test", 400), ("localhost.test", 400), ("[", 400)],
)
def test_only_loopback_names_are_served(open_client, host, status):
    assert open_client.get("/healthz", headers={"Host": host}).status_code == status


@pytest.mark.parametrize(
    ("origin", "status"),
    [("http://127.0.0.1", 404), ("http://127.0.0.1:9", 403), ("https://other.test", 403), ("null", 403)],
)
def test_another_site_cannot_acknowledge(open_client, origin, status):
    assert open_client.post("/v1/alarms/1/ack", headers={"Origin": origin}).status_code == status


def test_a_proxys_name_can_be_allowed():
    client = client_for(Store.in_memory(), allowed_hosts="Watch.test")
    assert client.get("/healthz", headers={"Host": "watch.test"}).status_code == 200
    assert client.get("/healthz", headers={"Origin": "https://watch.test"}).status_code == 200
    assert client.get("/healthz", headers={"Host": "other.test"}).status_code == 400


def test_a_large_body_is_refused_whether_or_not_it_declares_its_size(open_client):
    for path, limit in (("/v1/readings", limits.READINGS_BYTES), ("/v1/alarms/1/ack", limits.OTHER_BYTES)):
        for content in (b" " * (limit + 1), iter([b" " * limit, b" "])):
            reply = open_client.post(path, content=content)
            assert reply.status_code == 413
            assert f"{limit:,} bytes" in reply.json()["detail"]


def test_pages_need_no_token_and_nothing_from_outside(locked):
    for page in ("/", "/docs"):
        reply = locked.get(page)
        assert "default-src 'none'" in reply.headers["content-security-policy"]
        links = re.findall(r'<(?:script|link)[^>]*(?:src|href)="(?!data:)([^"]+)"', reply.text)
        assert links
        for link in links:
            assert "//" not in link
            assert locked.get("/" + link.lstrip("/")).status_code == 200
