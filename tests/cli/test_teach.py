"""Teaching from the alarm of a real service."""

from pathlib import Path

from somwatch import load, train
from somwatch_service import demo_plant
from tests.api.plant import feed_fault, run
from tests.service.test_end_to_end import service


def test_an_alarm_teaches_a_candidate_in_the_service_or_from_its_exported_evidence(
    somwatch, redis_url, tmp_path
):
    history = [each for each in demo_plant.history() if set(each.advice) <= {"bearing_wear"}]
    train(history).save("old.som")
    with service(tmp_path / "log", "serve", tmp_path / "old.som", "--redis", redis_url) as (client, _):
        alarm, url = feed_fault(client, "pump", "cavitation")["id"], client.base_url
        Path("alarm.json").write_text(somwatch("alarms", "evidence", alarm, "--url", url).out)
        remote = somwatch("teach", "--alarm", alarm, "--label", "starved", "--url", url).out
        (model,) = client.get("/v1/models").json()["models"]
    assert "somwatch models activate default 2" in remote
    assert model["active"] == 1

    local = somwatch(
        "teach", "old.som", "alarm.json", "--label", "starved", "--advice", "Look", "-o", "new.som"
    ).out
    assert "None gets worse" in remote
    assert "None gets worse" in local
    candidate = load("new.som")
    assert candidate.advice["starved"] == "Look"
    named = [candidate.score(run(fault))[-1]["fault"] for fault in ("cavitation", "bearing_wear", None)]
    assert named == ["starved", "bearing_wear", None]
