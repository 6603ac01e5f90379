"""What a Redis URL can say, on real servers."""

import pytest
import redis

from somwatch import InputError
from somwatch_service.publisher import Publisher
from somwatch_service.store import DEFAULT_STREAM, Store, Unavailable
from tests.servers import free_port, make_certificate, redis_server, require, running


def test_a_user_who_may_only_xadd_can_publish(redis_url):
    with redis.from_url(redis_url) as client:
        for user, stream in (("usual", DEFAULT_STREAM), ("other", "plant")):
            client.execute_command("ACL", "SETUSER", user, "on", ">pw", f"~{stream}", "+xadd")
        usual, other = (redis_url.replace("//", f"//{user}:pw@") for user in ("usual", "other"))
        Publisher(usual).send("pump", ["flow"], [[1.0]])
        Publisher(other, "plant").send("pump", ["flow"], [[1.0]])
        with pytest.raises(Unavailable, match="unless it names another stream"):
            Publisher(other).send("pump", ["flow"], [[1.0]])
        assert (client.xlen(DEFAULT_STREAM), client.xlen("plant")) == (1, 1)


def test_tls_with_a_plants_own_certificates_and_a_sentinel_with_a_user(tmp_path):
    (certificate, key), (mine, my_key) = (make_certificate(tmp_path, name) for name in ("redis", "client"))
    tls = ["--tls-cert-file", certificate, "--tls-key-file", key, "--tls-ca-cert-file", mine]
    files = f"ssl_ca_certs={certificate}&ssl_certfile={mine}&ssl_keyfile={my_key}"
    port, watching = free_port(), free_port()
    config = tmp_path / "sentinel.conf"
    config.write_text(
        f"bind 127.0.0.1\nport 0\ntls-port {watching}\ndir {tmp_path}\n"
        f"sentinel monitor plant 127.0.0.1 {port} 1\nuser default off\nuser watcher on >theirs +@all\n"
    )
    sentinel = [require("redis-server", "valkey-server"), config, "--sentinel", *tls]
    with (
        redis_server(tmp_path, "--requirepass", "ours", "--tls-port", port, *tls),
        running(sentinel, tmp_path / "sentinel.log", port=watching),
    ):
        direct = f"rediss://default:ours@127.0.0.1:{port}"
        watched = (
            f"rediss+sentinel://default:ours@127.0.0.1:{watching}/plant?{files}&sentinel_password=theirs"
        )
        assert Store.connect(f"{direct}?{files}").health().redis_up
        assert "certificate verify failed" in Store.connect(direct).health().error
        assert Store.connect(f"{watched}&sentinel_username=watcher").health().redis_up
        assert not Store.connect(watched).health().redis_up


def test_several_nodes_must_be_a_clusters(redis_url):
    with pytest.raises(InputError, match="only of a Cluster"):
        Store.connect(f"{redis_url},127.0.0.1:{free_port()}").check()


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("redis://127.0.0.1?ssl_ca_certs=ca.pem", "must begin with rediss"),
        ("rediss://127.0.0.1?ssl_ca_certs=absent.pem", "absent.pem, and there is no such file"),
        ("rediss://127.0.0.1?ca=ca.pem", "option 'ca' is unknown"),
        ("rediss://127.0.0.1?ssl_cert_reqs=maybe", "'ssl_cert_reqs' is unknown, or has a bad value"),
        ("redis+sentinel://127.0.0.1/plant?sentinel_user=ann", "option 'sentinel_user' is unknown"),
    ],
)
def test_a_bad_option_is_named(url, cause):
    with pytest.raises(InputError, match=cause):
        Store.connect(url)
