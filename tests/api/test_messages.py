"""What the API says of a request that it cannot use, and the example that it offers."""

import pytest

from somwatch_service.store import Store
from tests.api.plant import client_for

TOKEN = "read-0123456789abcdef"


@pytest.fixture(scope="module")
def store(plant_model_path):
    store = Store.in_memory()
    store.models.seed("default", plant_model_path.read_bytes())
    return store


@pytest.fixture(scope="module")
def client(store):
    return client_for(store)


@pytest.mark.parametrize(
    ("request_line", "body", "detail"),
    [
        ("PUT assignments/a", "{}", "The field 'model' is missing."),
        ("PUT assignments/a", "[]", "The request's body must be an object of named values."),
        ("PUT assignments/a", '{"model": ', "The request's body is not valid JSON, from character 10 on."),
        ("POST models/default/activate", '{"version": 0}', "The field 'version' must be at least 1."),
        ("POST dead-letters/retry", '{"ids": []}', "The field 'ids' must not be empty."),
        ("POST dead-letters/retry", '{"ids": ["a", 2]}', "Item 2 of the field 'ids' must be text."),
        ("POST dead-letters/dismiss", '{"ids": ["a"]}', "'a' is not the id of a dead letter."),
        ("GET dead-letters?limit=5000", "", "The parameter 'limit' must be at most 1000."),
        ("GET models/default/versions/x", "", "The parameter 'version' must be a whole number."),
        ("GET history?since=May", "", "The parameter 'since' must be a time in ISO 8601, such as 2025-"),
        ("GET nothing", "", "There is nothing at '/v1/nothing'."),
        ("GET classify", "", "'/v1/classify' does not take GET."),
    ],
)
def test_a_refusal_is_a_plain_sentence(client, request_line, body, detail):
    method, path = request_line.split()
    reply = client.request(method, f"/v1/{path}", content=body, headers={"Content-Type": "application/json"})
    assert reply.json()["detail"].startswith(detail)


def example(client, route, **request):
    operation = client.get("/openapi.json", **request).json()["paths"][route]["post"]
    return operation["requestBody"]["content"]["application/json"]["examples"]["reading"]["value"]


def test_the_example_is_a_whole_healthy_reading_for_those_who_may_read(client, store, plant_model):
    body = example(client, "/v1/classify")
    assert tuple(body["readings"][0]) == plant_model.sensors
    reply = client.post("/v1/classify", json=body).json()
    assert (reply["results"][0]["state"], reply["notes"]) == ("normal", [])
    assert client.post("/v1/readings", json=example(client, "/v1/readings")).json() == {"accepted": 1}

    locked = client_for(store, read_token=TOKEN)
    assert example(locked, "/v1/classify", headers={"Authorization": f"Bearer {TOKEN}"}) == body
    assert "suction_pressure" not in locked.get("/openapi.json").text
