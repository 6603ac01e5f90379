"""How much one request, and all of them together, may ask for. docs/rest.md states these."""

from somwatch.detection import model_file

READINGS_BYTES = 16 * 2**20
MODEL_BYTES = model_file.MOST_BYTES
ALARMS_BYTES = 4 * 2**20
OTHER_BYTES = 64 * 2**10

ALARMS = 20_000  # in one action: one on every asset that a stream may have by default
READINGS = 50_000  # in one request
VALUES = 5_000_000  # readings times the model's sensors, however few of them the request spells out

EVENT_LISTENERS = 200  # at once in one process, as is the next
LARGE_REQUESTS = 4  # readings past OTHER_BYTES, or of a size that is not declared
TURN_S = 10  # how long a request waits for a place
BODY_S = 120  # and how long it may then take to send its body

CONNECTIONS = 2000  # at once in one process, or half of the files that it may open
IDLE_S = 10  # how long a connection may take over its handshake and the head of a request
