"""The compose file's stack without containers: the same settings, moved to free ports on loopback."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import pytest
import yaml

from somwatch_service.demo_plant import simulate
from tests.deploy.test_files import DEPLOY, make_secrets
from tests.servers import free_port, redis_server, require, running, wait_for

# A first start compiles the kernels.
START_S = 300


@pytest.fixture(scope="module")
def stack(tmp_path_factory, plant_model_path):
    """The stack, a moment after a pump began to cavitate."""
    folder = tmp_path_factory.mktemp("stack")
    secrets = make_secrets(folder / "secrets")
    api_port, prometheus_port, alertmanager_port = free_port(), free_port(), free_port()
    shutil.copytree(DEPLOY / "prometheus", folder / "config")
    config = folder / "config" / "prometheus.yml"
    config.write_text(
        config.read_text()
        .replace("api:8000", f"127.0.0.1:{api_port}")
        .replace("alertmanager:9093", f"127.0.0.1:{alertmanager_port}")
        .replace("/run", os.fspath(folder))
        .replace("10s", "1s")
    )
    alertmanager = [
        require("prometheus-alertmanager", "alertmanager"),
        f"--config.file={DEPLOY / 'alertmanager.yml'}",
        f"--storage.path={folder / 'alertmanager'}",
        f"--web.listen-address=127.0.0.1:{alertmanager_port}",
        "--cluster.listen-address=",
    ]
    prometheus = [
        require("prometheus"),
        f"--config.file={config}",
        f"--storage.tsdb.path={folder / 'prometheus'}",
        f"--web.listen-address=127.0.0.1:{prometheus_port}",
    ]
    serve = [sys.executable, "-c", "from somwatch_service.cli import main; main()", "serve", plant_model_path]
    with ExitStack() as started:
        url, redis = started.enter_context(redis_server(folder))
        (folder / "secrets" / "somwatch_redis_url").write_text(url)
        env = os.environ | {"SOMWATCH_SECRETS_DIR": os.fspath(folder / "secrets")}
        started.enter_context(running(alertmanager, folder / "alertmanager.log", port=alertmanager_port))
        started.enter_context(running(prometheus, folder / "prometheus.log", port=prometheus_port))
        started.enter_context(
            running([*serve, "--port", api_port], folder / "api.log", port=api_port, timeout=START_S, env=env)
        )

        def client(port, **options):
            return started.enter_context(
                httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, **options)
            )

        api = client(api_port, headers={"Authorization": f"Bearer {secrets['somwatch_operate_token']}"})
        run = simulate("cavitation", rows=240, onset=120, ramp=0, seed=7).recording
        readings = [
            {"asset": "Pump 9", "time": time, **dict(zip(run.sensors, values, strict=True))}
            for time, values in zip(run.times.tolist(), run.values.tolist(), strict=True)
        ]
        api.post("/v1/readings", json={"readings": readings}).raise_for_status()
        wait_for(lambda: api.get("/v1/assets/Pump 9").json().get("readings") == len(run), timeout=START_S)
        yield SimpleNamespace(
            api=api, prometheus=client(prometheus_port), alertmanager=client(alertmanager_port), redis=redis
        )


def query(stack, expression):
    reply = stack.prometheus.get("/api/v1/query", params={"query": expression})
    return reply.raise_for_status().json()["data"]["result"]


def faults(stack):
    return stack.alertmanager.get("/api/v2/alerts", params={"filter": "alertname=PlantFault"}).json()


def test_a_fault_reaches_alertmanager(stack):
    (alert,) = wait_for(lambda: faults(stack), "the alert")
    assert alert["annotations"]["summary"] == "Pump 9 has the fault cavitation"
    assert alert["labels"]["severity"] == "critical"
    assert alert["receivers"] == [{"name": "operators"}]


def test_metrics_pass_promtool(stack):
    metrics = stack.api.get("/metrics").raise_for_status().text
    command = [require("promtool"), "check", "metrics"]
    done = subprocess.run(command, input=metrics, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def test_rules_and_grafana_use_metrics_that_exist(stack):
    dashboard = json.loads((DEPLOY / "grafana" / "dashboards" / "somwatch.json").read_text())
    expressions = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    for path in (DEPLOY / "prometheus").glob("*.rules.yml"):
        expressions += [rule["expr"] for rule in yaml.safe_load(path.read_text())["groups"][0]["rules"]]
    declared = set(re.findall(r"^# TYPE (\w+)", stack.api.get("/metrics").text, re.MULTILINE))
    assert set(re.findall(r"somwatch_\w+", " ".join(expressions))) <= declared
    wait_for(lambda: query(stack, "somwatch:alarm_active:held"), "a scrape", ignore=(httpx.HTTPStatusError,))
    for expression in expressions:
        query(stack, expression.replace("$__rate_interval", "1m"))


def test_the_fault_does_not_resolve_when_redis_dies(stack):
    """Last in the file, since it ends the stack's Redis."""
    wait_for(lambda: faults(stack), "the alert")
    stack.redis.kill()
    blind_for_a_while = "max_over_time(somwatch_redis_up[3s]) == 0"
    wait_for(lambda: query(stack, blind_for_a_while), "Prometheus to see the outage")
    assert not query(stack, "somwatch_alarm_active")
    assert query(stack, 'ALERTS{alertname="SomwatchRedisDown"}')
    assert query(stack, 'ALERTS{alertname="PlantFault", alertstate="firing"}')
    assert faults(stack)
