"""`somwatch baseline`, and the commands that teach and activate, on files and on a service."""

import re
from dataclasses import replace
from pathlib import Path

import httpx
import numpy as np
import pytest

from somwatch import load
from somwatch.recordings import TagMap
from somwatch_service.store import Store
from somwatch_service.worker import Worker
from tests.api.plant import as_csv, client_for, part, run, sister, small_model
from tests.cli.test_docs import blocks, run_line
from tests.servers import wait_for
from tests.store.plant import scored, send


@pytest.fixture
def files(somwatch):
    small_model().save("plant.som")
    Path("pump7.csv").write_text(as_csv(sister(rows=300, seed=6)))


@pytest.fixture
def store(files, redis_url, monkeypatch):
    """A service in this process, which the commands' requests reach without a port."""
    store = Store.connect(redis_url)
    store.models.seed("default", small_model().to_bytes())
    with Worker(store), client_for(store) as client:
        monkeypatch.setattr(httpx, "request", lambda *call, timeout, **more: client.request(*call, **more))
        yield store
    store.close()


def test_a_copy_has_the_baseline_and_no_other_asset_changes(somwatch, files):
    printed = run_line(somwatch, blocks("fleets.md", "sh")[0][1])
    assert re.search(r"tank_level +\+[23][.0-9]* %", printed)
    assert "Warning" not in printed
    for name, recording in (("Pump 7", sister(rows=200)), ("Pump 1", run("cavitation"))):
        header, *lines = as_csv(recording).splitlines()
        Path(f"{name}.csv").write_text("\n".join([f"asset,{header}", *(f"{name},{line}" for line in lines)]))
    original, copy = load("plant.som"), load("fleet.som")
    assert copy.score("Pump 1.csv").to_dicts() == original.score("Pump 1.csv").to_dicts()
    assert [model.score("Pump 7.csv").alarms.any() for model in (original, copy)] == [True, False]

    Path("sick.csv").write_text(as_csv(part(run("motor_overheating"), slice(50, None))))
    assert (
        "look like motor_overheating"
        in somwatch("baseline", "plant.som", "sick.csv", "--asset", "a", "-o", "b.som").err
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("plant.som pump7.csv -o new.som", "--asset"),
        ("plant.som pump7.csv --asset a", "-o NEW"),
        ("plant.som --asset a", "-o NEW"),
        ("plant.som pump7.csv --asset a -o plant.som", "another file"),
        ("plant.som pump7.csv --asset a -o pump7.csv", "not a model"),
        ("plant.som pump7.csv --asset a -o new.som --until 2025-03-01T00:05", "at least 20"),
        ("pump7.csv --asset a --next 50", "only one of"),
    ],
)
def test_a_muddled_command_is_refused(somwatch, files, arguments, cause):
    assert cause in somwatch("baseline", *arguments.split(), fails=True).status
    assert not Path("new.som").exists()


def test_the_manuals_commands_for_a_service(somwatch, store):
    send(store, "Pump 7", sister(rows=200))
    scored(store, "Pump 7", 200)
    assert re.search("Pump 7 .* needs one", somwatch("baseline").out)
    lines = blocks("fleets.md", "sh")[1][1].splitlines()
    from_file, marked, collecting, listing = (run_line(somwatch, line) for line in lines)
    assert "300 readings from pump7.csv" in from_file
    assert "120 readings from a marked period" in marked
    assert "collecting: 0 of 300" in collecting
    assert listing.count("Pump 7") == 2
    for id_ in re.findall(r"\b[0-9a-f]{12}\b", listing):
        undone = somwatch("baseline", "--asset", "Pump 7", "--undo", id_, "--by", "Ana").out
    assert "from pump7.csv" in undone
    assert "baseline_undone,Ana" in somwatch("alarms", "export", "--baselines").out


def test_a_shift_taught_as_normal_comes_with_the_command_for_its_baseline(somwatch, store):
    send(store, "Pump 7", sister(rows=250, start=100))
    scored(store, "Pump 7", 250)
    (alarm,) = store.alarms.open()
    Path("alarm.json").write_text(somwatch("alarms", "evidence", alarm.id).out)
    for teaching in (["plant.som", "alarm.json", "-o", "new.som"], ["--alarm", alarm.id]):
        offer = somwatch("teach", *teaching, "--label", "normal").err.splitlines()[-1]
        assert "tank_level" in run_line(somwatch, offer.removeprefix("To do that: "))
    assert list(load("new.som").baselines) == ["Pump 7"]
    wait_for(lambda: store.asset("Pump 7").baseline_id)


def test_a_worse_candidate_needs_force_and_a_rollback_is_not_doubled(somwatch, store):
    send(store, "pump", run("motor_overheating"))
    scored(store, "pump", 100)
    (alarm,) = store.alarms.open()
    taught = somwatch("teach", "--alarm", alarm.id, "--label", "normal").out
    assert "learned as normal what the current model calls motor_overheating" in taught
    assert re.search(r"suction_pressure +[.0-9]+ bar +[.0-9]+ bar", taught)
    assert alarm.id in somwatch("models", "list").out
    assert alarm.id not in somwatch("models", "withdraw", alarm.id).out
    assert "add --force" in somwatch("models", "activate", "default", 2, fails=True).status
    somwatch("models", "activate", "default", 2, "--force")
    for _ in range(2):
        assert somwatch("models", "rollback", "default", 1).out == "default version 1 is active.\n"


def test_one_machine_is_taken_from_a_file_of_a_fleets_tags(somwatch, store):
    store.models.add("default", small_model().with_tags(TagMap("{asset}.{sensor}")).to_bytes(), activate=True)
    old, new = sister(rows=200, start=200), sister(rows=200, seed=6)
    tags = tuple(f"{asset}.{sensor}" for asset in ("P1", "P2") for sensor in new.sensors)
    Path("fleet.csv").write_text(
        as_csv(replace(new, sensors=tags, values=np.hstack([old.values, new.values])))
    )
    assert re.search(r"tank_level +\+[23]", somwatch("baseline", "fleet.csv", "--asset", "P2").out)
    assert "none is 'P3'" in somwatch("baseline", "fleet.csv", "--asset", "P3", fails=True).status
