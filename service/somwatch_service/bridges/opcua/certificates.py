"""The certificates of both ends: reading them, and making somwatch's own."""

import hashlib
import os
import socket
from pathlib import Path
from typing import NamedTuple

from asyncua.crypto import cert_gen
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID

from somwatch.errors import InputError
from somwatch.files import write_atomically
from somwatch_service.bridges.sources_file import OpcuaServer

VALID_DAYS = 3650  # a monitor must not go blind on an anniversary that nobody has noted
_PEM = b"-----BEGIN"


class Credentials(NamedTuple):
    """All in DER. `uri` is the application's name in its own certificate, which servers compare."""

    certificate: bytes
    key: bytes
    server_certificate: bytes
    uri: str


def fingerprint(certificate: bytes) -> str:
    """As servers show it: they call SHA-1 the thumbprint. The pin itself is the whole certificate."""
    return hashlib.sha1(certificate, usedforsecurity=False).hexdigest().upper()


def load_credentials(server: OpcuaServer) -> Credentials | None:
    if not (server.certificate and server.key and server.server_certificate):
        return None
    own, content = _certificate(server.certificate), server.key.read_bytes()
    load = serialization.load_pem_private_key if _PEM in content else serialization.load_der_private_key
    try:
        key = load(content, None)
    except (ValueError, TypeError):
        raise InputError(f"{server.key} is not a private key in PEM or DER, without a password.") from None
    if key.public_key() != own.public_key():
        raise InputError(f"{server.key} is not the key of {server.certificate}.")
    names = (found.value for found in own.extensions if isinstance(found.value, x509.SubjectAlternativeName))
    uris = [uri for name in names for uri in name.get_values_for_type(x509.UniformResourceIdentifier)]
    if not uris:
        raise InputError(f"{server.certificate} has no URI among its alternative names, as OPC UA requires.")
    return Credentials(
        own.public_bytes(Encoding.DER),
        key.private_bytes(Encoding.DER, PrivateFormat.PKCS8, NoEncryption()),
        _certificate(server.server_certificate).public_bytes(Encoding.DER),
        uris[0],
    )


def make_certificate(certificate: Path, key: Path) -> None:
    """A self-signed certificate for this machine, and its key, which only the owner can read."""
    host, private = socket.gethostname(), cert_gen.generate_private_key()
    names = [x509.UniformResourceIdentifier(f"urn:{host}:somwatch"), x509.DNSName(host)]
    uses = [ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH]
    signed = cert_gen.generate_self_signed_app_certificate(private, "somwatch", {}, names, uses, VALID_DAYS)
    with open(key, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.write(cert_gen.dump_private_key_as_pem(private))
    write_atomically(certificate, signed.public_bytes(Encoding.DER))


def _certificate(path: Path) -> x509.Certificate:
    content = path.read_bytes()
    try:
        return (x509.load_pem_x509_certificate if _PEM in content else x509.load_der_x509_certificate)(
            content
        )
    except ValueError:
        raise InputError(f"{path} is not a certificate in PEM or DER.") from None
