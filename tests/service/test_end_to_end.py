"""The commands as users run them: real processes, a real Redis, real HTTP."""

import csv
import io
import json
import os
import socket
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest

import somwatch
from somwatch_service import cli
from somwatch_service.private_redis import PROGRAMS, url_file
from tests.api.plant import ROWS, readings, run, scrape
from tests.servers import free_port, running, wait_for

SOMWATCH = Path(sys.executable).with_name("somwatch")
TOKEN = "admin-0123456789abcdef"


@contextmanager
def service(log, *arguments, **variables):
    """Run `somwatch ARGUMENTS --port N`, and yield a client of it and its process."""
    port = free_port()
    command = [SOMWATCH, *arguments, "--port", port]
    with (
        running(command, log, port=port, timeout=240, env={**os.environ, **variables}) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120) as client,
    ):
        client.headers["Authorization"] = f"Bearer {TOKEN}"
        yield client, process


@pytest.fixture
def command(capsys):
    """Run a command in this process, and return what it printed."""

    def run_command(*arguments):
        with pytest.raises(SystemExit) as stop:
            cli.main([str(argument) for argument in arguments])
        assert not stop.value.code
        return capsys.readouterr().out

    return run_command


@pytest.fixture
def fault_file(tmp_path):
    rows = readings(run("cavitation"))
    with (tmp_path / "fault.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return tmp_path / "fault.csv"


def scored(client, asset, rows):
    path = f"/v1/assets/{asset}"
    return wait_for(lambda: (found := client.get(path).json()).get("readings") == rows and found, "scoring")


def assert_same_as_score(verdict, output):
    last = list(csv.DictReader(io.StringIO(output)))[-1]
    for name in ("state", "fault", "bmu", "cluster"):
        assert str(verdict[name]) == last[name]
    assert verdict["score"] == pytest.approx(float(last["score"]), rel=1e-3)
    assert ";".join(verdict["alarms"]) == last["alarms"]


def messages(reply):
    """The server-sent events of a reply, as dicts of their fields."""
    fields = {}
    for line in reply.iter_lines():
        if line:
            fields.update([line.split(": ", 1)])
        else:
            yield {**fields, "data": json.loads(fields["data"])}


def test_tennessee_eastman_fault_4_through_redis(shared_data, redis_url, tmp_path, command):
    model = tmp_path / "tep.som"
    somwatch.train(shared_data / "tep" / "train").save(model)
    (file,) = (shared_data / "tep" / "test").glob("fault_04*")
    verdicts = command("score", model, file)
    times = [row["time"] for row in csv.DictReader(io.StringIO(verdicts))]

    with service(tmp_path / "log", "serve", model, "--redis", redis_url) as (client, _):
        command("replay", file, "--asset", "tep", "--redis", redis_url, "--until", times[160])
        scored(client, "tep", 160)
        assert client.get("/v1/alarms?all=true").json()["alarms"] == []

        command("replay", file, "--asset", "tep", "--redis", redis_url, "--from", times[160])
        assert_same_as_score(scored(client, "tep", len(times))["verdict"], verdicts)
        (alarm,) = client.get("/v1/alarms").json()["alarms"]
        assert (alarm["kind"], alarm["fault"]) == ("fault", "fault_04")
        assert scrape(client)["alarm_active"] == {("tep", "fault_04", "fault"): 1}


def test_a_private_redis_keeps_an_acknowledged_alarm_through_a_kill(
    require, plant_model_path, fault_file, tmp_path, command, monkeypatch
):
    require(*PROGRAMS)
    log, data = tmp_path / "log", tmp_path / "data"
    monkeypatch.setenv("SOMWATCH_TOKEN", TOKEN)
    with service(log, "serve", plant_model_path, "--data-dir", data, SOMWATCH_ADMIN_TOKEN=TOKEN) as (
        client,
        first,
    ):
        monkeypatch.setenv("SOMWATCH_URL", str(client.base_url))
        command("replay", fault_file, "--asset", "pump", "--data-dir", data)
        verdict = scored(client, "pump", ROWS)["verdict"]
        assert_same_as_score(verdict, command("score", plant_model_path, fault_file))
        (alarm,) = client.get("/v1/alarms").json()["alarms"]
        assert alarm["message"] in command("alarms", "list")
        assert "now acknowledged" in command("alarms", "ack", alarm["id"], "--by", "Ana")
        assert json.loads(command("alarms", "evidence", alarm["id"]))["alarm"]["id"] == alarm["id"]
        assert "ack,Ana" in command("alarms", "export")

        assert "spare version 1 is active" in command("models", "upload", plant_model_path, "--name", "spare")
        command("models", "assign", "line 2/*", "spare")
        assert "line 2/*" in command("models", "list")
        command("models", "download", "spare", "active", tmp_path / "copy.som")
        assert (tmp_path / "copy.som").read_bytes() == plant_model_path.read_bytes()
        with pytest.raises(SystemExit, match=r"Error: .*model"):
            cli.main(["models", "upload", str(fault_file)])
        first.kill()

    with service(log, "serve", "--data-dir", data) as (client, second):
        (kept,) = client.get("/v1/alarms").json()["alarms"]
        assert (kept["id"], kept["state"], kept["by"]) == (alarm["id"], "acknowledged", "Ana")
    assert second.returncode == 0

    address = urlsplit(url_file(data).read_text().strip())
    with socket.socket() as probe:
        assert probe.connect_ex((address.hostname, address.port)) != 0
    output = log.read_text()
    assert str(url_file(data)) in output
    assert not any(text in output for text in (address.password, TOKEN, "Traceback"))


def test_a_separate_worker_feeds_the_events_of_an_api_only_process(
    redis_url, plant_model_path, fault_file, tmp_path, command
):
    log = tmp_path / "log"
    with service(log, "serve", plant_model_path, "--redis", redis_url, "--no-worker") as (client, api):
        command("replay", fault_file, "--asset", "pump", "--redis", redis_url)
        with client.stream("GET", "/v1/events") as reply:
            events = messages(reply)
            assert next(events)["data"]["ready"] is False
            with running([SOMWATCH, "worker", "--redis", redis_url], log) as worker:
                raised = next(event for event in events if event["event"] == "alarm")
                scored(client, "pump", ROWS)
        assert (raised["data"]["action"], worker.returncode) == ("raised", 0)

        client.post(f"/v1/alarms/{raised['data']['alarm']['id']}/ack")
        missed = [event["id"] for event in client.get("/v1/history").json()["events"]][-2::-1]
        with client.stream("GET", "/v1/events", headers={"Last-Event-ID": raised["id"]}) as reply:
            events = messages(reply)
            assert [next(events)["data"]["id"] for _ in missed] == missed
            api.terminate()
            list(events)  # A listener does not hold up the shutdown, and its stream ends cleanly.
    assert "Traceback" not in log.read_text()


def test_the_demo_runs_with_no_redis_installed(tmp_path):
    with service(tmp_path / "log", "demo", PATH=str(tmp_path)) as (client, process):
        wait_for(lambda: len(client.get("/v1/assets").json()["assets"]) > 1, "the demo's assets")
        wait_for(lambda: client.get("/readyz").is_success, "readiness")
    assert "fakeredis" in (tmp_path / "log").read_text()
    assert process.returncode == 0


def test_a_taken_port_and_a_stopped_service_are_explained(free_port):
    with socket.create_server(("127.0.0.1", free_port)), pytest.raises(SystemExit, match="another --port"):
        cli.main(["serve", "--port", str(free_port)])
    with pytest.raises(SystemExit, match="Is it running"):
        cli.main(["alarms", "list", "--url", f"http://127.0.0.1:{free_port}"])
