"""Encryption with a pinned certificate, set up by `somwatch browse`, and passwords."""

import pytest
from asyncua import ua

from somwatch_service.bridges.opcua.certificates import fingerprint, make_certificate
from somwatch_service.demo_plant import LIVE_START as START
from tests.api.plant import client_for
from tests.bridges.plc import PASSWORD

ENCRYPTED = [ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt]
WEAK = [ua.SecurityPolicyType.Basic256Sha256_Sign]


@pytest.fixture(scope="module")
def identity(tmp_path_factory):
    """The server's certificate and key."""
    folder = tmp_path_factory.mktemp("identity")
    make_certificate(*(files := (folder / "plc.der", folder / "plc.pem")))
    return files


def test_only_the_pinned_server_is_read(site, idle_plc, identity, somwatch, plant_model_path, caplog):
    thumbprint = fingerprint(identity[0].read_bytes())
    (site.folder / "password").write_text(f"{PASSWORD}\n")
    login = "--username", "ann", "--password-file", "password", "--certificates", "certs"
    with idle_plc.listening(ENCRYPTED, *identity) as plc:
        plc.add({"A.flow": 1.0}, START)
        assert "demands encryption" in somwatch("browse", plc.url, fails=True).status
        drafted = somwatch("browse", plc.url, *login, "--model", plant_model_path, "-o", site.file)
        assert f"thumbprint is {thumbprint}" in drafted.err
        assert (site.folder / "certs" / "somwatch.key").stat().st_mode & 0o077 == 0

        draft = site.file.read_text().replace("[[opcua]]", "[[opcua]]\nname = 'NAME'\ninterval_s = 0.02")
        (pinned,) = (site.folder / "certs").glob("127*")
        tries = {
            "right": draft,
            "impostor": draft.replace(pinned.name, "somwatch.der"),
            "wrong": draft.replace('password_file = "password"', f'password = "{PASSWORD}2"'),
        }
        with site.bridge("".join(text.replace("NAME", name) for name, text in tries.items())):
            site.until("connected", "right")
            assert f"thumbprint {thumbprint}, and is not the pinned" in site.until("down", "impostor").error
            assert "Check the username and the password" in site.until("down", "wrong").error
    assert [reading["flow"] for reading in site.readings()] == [1]
    api = client_for(site.store)
    assert PASSWORD not in draft + drafted.err + caplog.text + api.get("/v1/status").text


def test_a_server_that_only_signs_is_refused(idle_plc, identity, somwatch):
    with idle_plc.listening(WEAK, *identity) as plc:
        refusal = somwatch("browse", plc.url, "--certificates", "certs", fails=True).status
    assert "does not offer SignAndEncrypt" in refusal


@pytest.mark.parametrize(
    ("certificate", "key", "complaint"),
    [("junk", "plc.pem", "junk is not a certificate"), ("plc.der", "junk", "junk is not a private key")],
)
def test_an_unusable_file_is_named_before_any_connection(
    site, plc, identity, somwatch, certificate, key, complaint
):
    folder = identity[0].parent
    (folder / "junk").write_text("junk")
    (folder / "sources.toml").write_text(
        f"[[opcua]]\nurl = '{plc.url}'\nasset = 'A'\nnodes = {{flow = 'i=1'}}\n"
        f"certificate = '{certificate}'\nkey = '{key}'\nserver_certificate = 'plc.der'"
    )
    assert (
        complaint in somwatch("bridge", folder / "sources.toml", "--redis", site.redis_url, fails=True).status
    )
