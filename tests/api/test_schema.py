"""Requests generated from the OpenAPI document, valid and invalid, cause no server error."""

import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.specs.openapi.checks import response_schema_conformance

from tests.api.plant import client_for

EXAMPLES = 6


def test_generated_requests_get_documented_replies(store, alarm):
    app = client_for(store, allowed_hosts="testserver").app
    schema = schemathesis.openapi.from_asgi("/openapi.json", app)
    real = {"id": alarm["id"], "asset": "pump", "name": "default", "version": 1}
    operations = [result.ok() for result in schema.get_all_operations()]
    # Reads go first, while the alarm and its asset still exist. The event stream never ends.
    for operation in sorted(operations, key=lambda op: (op.method != "get", op.method == "delete")):
        if operation.path != "/v1/events":
            exercise(operation, real)


def exercise(operation, real):
    cases = operation.as_strategy()
    if operation.query or operation.body:
        cases |= operation.as_strategy(generation_mode=GenerationMode.NEGATIVE)
    # Teaching and comparing a real model take seconds, and have their own tests.
    cheap = not operation.path.endswith(("/teach", "/comparison"))

    @seed(0)
    @settings(
        max_examples=EXAMPLES,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(cases, st.booleans())
    def check(case, made_up):
        if cheap and not made_up and case.path_parameters:
            case.path_parameters.update({name: real[name] for name in case.path_parameters if name in real})
        response = case.call()
        assert b"Host is not served" not in response.content
        assert response.status_code < 500 or operation.path == "/readyz", case.as_curl_command()
        case.validate_response(response, checks=[response_schema_conformance])

    check()
