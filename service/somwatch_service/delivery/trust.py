"""Which certificates a receiver may show."""

import ssl
from functools import cache

import certifi


@cache
def trusted(ca_file: str | None) -> ssl.SSLContext:
    """The system's authorities, which often include a plant's own; the public ones; and this file's."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_default_certs()
    for file in filter(None, (certifi.where(), ca_file)):
        context.load_verify_locations(file)
    return context
