"""OPC UA, on asyncua, which is an optional extra. Only the services that read are ever called."""

import logging
from importlib.util import find_spec

from somwatch.errors import InputError

if find_spec("asyncua") is None:
    raise InputError('OPC UA needs the extra `opcua`. In a clone of somwatch, run: pip install ".[opcua]"')

# It logs a traceback for every lost connection. The source's health says the same in a sentence.
logging.getLogger("asyncua").setLevel(logging.CRITICAL)
