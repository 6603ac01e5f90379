"""docs/sources.md as a newcomer follows it: `browse`, then `serve --sources`, to verdicts and alarms."""

import shlex

import numpy as np

from somwatch_service.bridges.bridge import load_feeds
from somwatch_service.bridges.sources_file import MqttSource, OpcuaSource
from tests.api.plant import scrape
from tests.bridges.site import publish
from tests.cli.test_docs import DOCS, blocks
from tests.servers import wait_for
from tests.service.test_end_to_end import scored, service
from tests.store.plant import ONSET, history, offline_story, run_of, story

DEADBAND = 0.005  # of a value


def on_change(run, folder):
    """Each scan's values that have moved past the deadband, by node."""
    sent = np.full(len(run.sensors), np.inf)
    for time, row in zip(run.times.tolist(), run.values, strict=True):
        moved = np.flatnonzero(abs(row - sent) > DEADBAND * abs(row))
        sent[moved] = row[moved]
        yield time, {f"{folder}.{run.sensors[column]}": float(row[column]) for column in moved}


def test_from_a_broker_and_a_server_to_alarms(site, broker, plc, somwatch, plant_model_path, plant_model):
    run = run_of("cavitation", rows=ONSET + 50)
    times, rows = (
        run.times.tolist(),
        [dict(zip(run.sensors, row, strict=True)) for row in run.values.tolist()],
    )
    messages = [
        [(f"plant/{asset}", row | {"time": time}) for asset in ("Rows", "Twin")]
        + [(f"tags/Tags/{name}", {"value": value, "time": time}) for name, value in row.items()]
        for time, row in zip(times, rows, strict=True)
    ]
    scans = [
        (time, {f"Scans.{name}": row[name] for name in row}) for time, row in zip(times, rows, strict=True)
    ]
    changes = list(on_change(run, "Changes"))
    publish(broker, messages[0], retain=True)
    plc.add(scans[0][1] | changes[0][1], times[0])

    (site.folder / "skid.som").write_bytes(plant_model_path.read_bytes())
    (_, browsing), (_, serving) = blocks("sources.md", "sh")
    browsing = browsing.replace("mqtt://broker:1883", f"mqtt://127.0.0.1:{broker} --seconds 0.2")
    drafts = []
    for line in browsing.replace("opc.tcp://plc:4840", plc.url).splitlines():
        site.file.unlink(missing_ok=True)
        somwatch(*shlex.split(line)[1:])
        drafts.append(site.file.read_text())
    site.file.write_text("\n".join(drafts))

    log = site.folder / "serve.log"
    with service(log, *shlex.split(serving)[1:], "--redis", site.redis_url) as (client, process):
        wait_for(lambda: [source.state for source in site.sources().values()] == ["connected"] * 4)
        publish(broker, [message for scan in messages[1:] for message in scan])
        plc.play(scans[1:] + changes[1:])
        for asset in "Rows", "Tags", "Scans":
            assert scored(client, asset, len(rows))["verdict"]["fault"] == "cavitation"
            assert story(history(site.store, asset=asset)) == offline_story(plant_model, asset, run) != []
        wait_for(lambda: ("Changes", "cavitation", "fault") in scrape(client)["alarm_active"])
        assert {event.alarm.kind for event in history(site.store, asset="Changes")}.isdisjoint(
            {"sensor", "no_data"}
        )
        assert set(scrape(client)["source_up"].values()) == {1}
        assert site.warnings() == ""
    assert process.returncode == 0
    assert "Traceback" not in log.read_text()


def test_the_page_has_a_valid_example_and_every_setting(tmp_path):
    (tmp_path / "sources.toml").write_text(blocks("sources.md", "toml")[0][1])
    assert [source.kind for source, _ in load_feeds(tmp_path / "sources.toml")] == ["mqtt", "mqtt", "opcua"]
    page = (DOCS / "sources.md").read_text()
    assert [
        name for name in MqttSource.model_fields | OpcuaSource.model_fields if f"`{name}`" not in page
    ] == []
