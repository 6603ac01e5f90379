"""The real service with tokens, webhooks and two streams at once, scraped by a real Prometheus."""

import json
from contextlib import ExitStack

import httpx
import redis
import yaml

from tests.api.plant import ROWS, readings, run
from tests.pager import SECRET, running_pager
from tests.servers import free_port, running, wait_for
from tests.service.test_end_to_end import TOKEN, scored, service

STREAMS = {"north": "somwatch:north", "south": "plant:south"}  # by asset
TOKENS = {"read": "read-0123456789abcdef", "operate": "operate-0123456789abcdef", "admin": TOKEN}


def prometheus_scraping(program, folder, target):
    job = {
        "job_name": "somwatch",
        "scrape_interval": "1s",
        "authorization": {"credentials": TOKENS["read"]},
        "static_configs": [{"targets": [target]}],
    }
    (folder / "prometheus.yml").write_text(yaml.safe_dump({"scrape_configs": [job]}))
    port = free_port()
    options = f"--config.file={folder / 'prometheus.yml'}", f"--storage.tsdb.path={folder / 'prometheus'}"
    return port, running(
        [program, *options, f"--web.listen-address=127.0.0.1:{port}"], folder / "log", port=port
    )


def test_alarms_of_both_streams_reach_the_pager_and_prometheus(
    require, redis_url, plant_model_path, tmp_path
):
    program, log = require("prometheus"), tmp_path / "somwatch.log"
    with ExitStack() as stack:
        pager, broken = stack.enter_context(running_pager()), stack.enter_context(running_pager())
        people = stack.enter_context(running_pager())
        broken.answer = lambda _: 503
        variables = {f"SOMWATCH_{role.upper()}_TOKEN": token for role, token in TOKENS.items()} | {
            "SOMWATCH_STREAMS": ",".join(STREAMS.values()),
            "SOMWATCH_WEBHOOKS": f"{pager.url},{broken.url}",
            "SOMWATCH_WEBHOOK_SECRET": SECRET,
            "SOMWATCH_NOTIFY": f"{people.channel}?assets=north",
            "SOMWATCH_TRIM": "true",
        }
        api, process = stack.enter_context(
            service(log, "serve", plant_model_path, "--redis", redis_url, **variables)
        )
        port, prometheus = prometheus_scraping(program, tmp_path, api.base_url.netloc.decode())
        stack.enter_context(prometheus)
        queries = stack.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{port}"))

        def series(expression, label):
            reply = queries.get("/api/v1/query", params={"query": expression})
            found = reply.json()["data"]["result"] if reply.is_success else []
            return {sample["metric"][label]: float(sample["value"][1]) for sample in found}

        def post(path, role, **body):
            return api.post(path, json=body, headers={"Authorization": f"Bearer {TOKENS[role]}"}).status_code

        for asset, stream in STREAMS.items():
            sent = readings(run("cavitation"), asset=asset)
            assert post(f"/v1/readings?stream={stream}", "read", readings=sent) == 403
            assert post(f"/v1/readings?stream={stream}", "operate", readings=sent) == 200
            assert scored(api, asset, ROWS)["stream"] == stream
        wait_for(lambda: series("somwatch_alarm_active", "asset") == dict.fromkeys(STREAMS, 1), "the alarms")
        assert series("somwatch_readings_total", "stream") == dict.fromkeys(STREAMS.values(), ROWS)

        (alarm,) = api.get("/v1/alarms?asset=south").json()["alarms"]
        assert post(f"/v1/alarms/{alarm['id']}/ack", "operate", by="Ana") == 200
        wait_for(lambda: series("somwatch_alarm_unacknowledged", "asset") == {"north": 1}, "the ack")
        events = {event["id"] for event in api.get("/v1/history").json()["events"]}
        wait_for(lambda: {json.loads(body)["id"] for _, body in pager.received} == events, "the webhook")
        told = json.loads(wait_for(lambda: people.received, "the message")[0][1])
        assert told["title"].startswith("north: ")
        assert f"\n{api.base_url.join('/#/alarms/')}" in told["message"]
        stuck = "count by (stream) (somwatch_webhook_waiting_seconds > 0)"
        wait_for(
            lambda: series(stuck, "stream") == dict.fromkeys(STREAMS.values(), 1), "one webhook's backlog"
        )
        with redis.Redis.from_url(redis_url) as client:
            wait_for(lambda: not any(map(client.xlen, STREAMS.values())), "both streams to be trimmed")
        assert api.get("/readyz").is_success
        assert httpx.get(api.base_url.join("/metrics")).status_code == 401
    assert process.returncode == 0
    output = log.read_text()
    assert not any(text in output for text in (*TOKENS.values(), SECRET, "token-in-the-path", "Traceback"))
