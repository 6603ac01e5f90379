"""The deployment files, checked by the programs that read them and against the promises in the docs."""

import os
import subprocess
from pathlib import Path

import pytest
import redis
import yaml

from tests.servers import running, wait_for

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
DEPLOY = ROOT / "deploy"
COMPOSE = yaml.safe_load((ROOT / "docker-compose.yml").read_text())


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def make_secrets(folder):
    run("sh", DEPLOY / "make-secrets.sh", folder)
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize("name", ["plant", "health"])
def test_every_rule_fires_when_it_should(require, name):
    cases = HERE / f"{name}_rules.yml"
    run(require("promtool"), "test", "rules", cases)
    (group,) = yaml.safe_load((DEPLOY / "prometheus" / f"{name}.rules.yml").read_text())["groups"]
    checks = [
        check for test in yaml.safe_load(cases.read_text())["tests"] for check in test["alert_rule_test"]
    ]
    seen_firing = {check["alertname"] for check in checks if check["exp_alerts"]}
    assert seen_firing == {rule["alert"] for rule in group["rules"] if "alert" in rule}


@pytest.mark.parametrize(
    ("labels", "receiver"),
    [
        (["alertname=PlantFault", "scope=plant"], "operators"),
        (["alertname=SomwatchDown", "scope=monitor"], "maintainers"),
        (["alertname=SomwatchHeartbeat", "scope=monitor"], "heartbeat"),
    ],
)
def test_alerts_are_routed_to_those_who_can_act(require, labels, receiver):
    config = f"--config.file={DEPLOY / 'alertmanager.yml'}"
    assert run(require("amtool"), "config", "routes", "test", config, *labels).strip() == receiver


@pytest.mark.parametrize("service", COMPOSE["services"].values(), ids=COMPOSE["services"])
def test_containers_are_confined_and_mount_files_that_exist(service):
    assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))
    assert service["cap_drop"] == ["ALL"]
    for volume in service["volumes"]:
        source = volume.split(":")[0]
        assert source in COMPOSE["volumes"] or ((ROOT / source).exists() and volume.endswith(":ro"))


def test_secrets_are_random_private_and_kept(tmp_path):
    first, second = make_secrets(tmp_path / "first"), make_secrets(tmp_path / "second")
    assert set(first) == set(COMPOSE["secrets"])
    assert len({*first.values(), *second.values()}) == 2 * len(first)
    assert (tmp_path / "first").stat().st_mode & 0o077 == 0
    assert make_secrets(tmp_path / "first") == first


def test_redis_needs_the_password_and_keeps_a_write_through_a_kill(require, tmp_path, free_port):
    url = make_secrets(tmp_path / "secrets")["somwatch_redis_url"]
    url = url.replace("@redis:6379", f"@127.0.0.1:{free_port}")
    config = tmp_path / "redis.conf"
    config.write_text((DEPLOY / "redis.conf").read_text().replace("/run", os.fspath(tmp_path)))
    program = require("redis-server", "valkey-server")
    command = [program, config, "--bind", "127.0.0.1", "--port", free_port, "--dir", tmp_path]

    with running(command, tmp_path / "log", port=free_port) as server:
        with pytest.raises(redis.AuthenticationError):
            redis.from_url(f"redis://127.0.0.1:{free_port}").ping()
        assert run(require("redis-cli", "valkey-cli"), "-u", url, "SET", "alarm", "kept") == "OK\n"
        server.kill()
    with running(command, tmp_path / "log", port=free_port):
        assert wait_for(lambda: redis.from_url(url).get("alarm"), ignore=(redis.BusyLoadingError,)) == b"kept"
