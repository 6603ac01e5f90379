"""How much one request may ask for. docs/rest.md states these."""

READINGS_BYTES = 16 * 2**20
MODEL_BYTES = 256 * 2**20
OTHER_BYTES = 64 * 2**10

READINGS = 50_000  # in one request
VALUES = 5_000_000  # readings times the model's sensors, however few of them the request spells out
EVENT_LISTENERS = 200  # per process


def body_bytes(path: str) -> int:
    if path in ("/v1/classify", "/v1/readings"):
        return READINGS_BYTES
    if path.startswith("/v1/models/") and path.endswith("/versions"):
        return MODEL_BYTES
    return OTHER_BYTES
