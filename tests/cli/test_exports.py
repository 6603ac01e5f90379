"""What is learned from an export is applied to the next one."""

import csv
import io
from pathlib import Path

import numpy as np

from somwatch import load
from somwatch.recordings import read
from somwatch_service.ingest.readings import Sensors


def write_points(folder, modes, unit, size):
    Path(folder).mkdir()
    power = 800 + 300 * (np.array(modes) == "Hand") + np.random.default_rng(0).integers(-20, 20, len(modes))
    for name, cells in (("mode", modes), ("power", [f"{watts / size:g} {unit}" for watts in power])):
        rows = (f"{1_700_000_000 + 60 * k},{cell}\n" for k, cell in enumerate(cells))
        Path(folder, f"{name}.csv").write_text("Timestamp,Value\n" + "".join(rows))
    return power


def test_a_model_keeps_the_words_and_units_of_its_history(somwatch):
    write_points("history", (["Auto"] * 20 + ["Hand"] * 20) * 10, "W", 1)
    Path("settings.toml").write_text('[tags]\npattern = "{asset}.{sensor}"\n')
    trained = somwatch("train", "history", "-o", "a.som", "--settings", "settings.toml")
    assert "'auto', 'hand' were read as 0 and 1" in trained.err
    assert "matches none" not in trained.err

    power = write_points("later", ["Hand"] * 30, "kW", 1000)
    np.testing.assert_array_equal(load("a.som").score("later").actual, np.column_stack([[1] * 30, power]))
    verdicts = csv.DictReader(io.StringIO(somwatch("score", "a.som", "later").out))
    assert [row["state"] for row in verdicts] == ["normal"] * 30


def test_the_columns_of_events_can_be_named(somwatch):
    Path("a.csv").write_text("time,x\n" + "".join(f"2025-03-13 0{hour}:00,{hour}.5\n" for hour in range(6)))
    Path("log.csv").write_text("a,b,c\n2025-03-13 01:00,Leck,Nacht\n2025-03-13 03:00,Bereit,Nacht\n")
    named = "--event-label", "b", "--event-normal", "Bereit"
    assert "'Leck' (2)" in somwatch("inspect", "a.csv", "--events", "log.csv", *named).out


def test_several_states_mean_the_same_in_a_saved_model_and_on_the_stream(somwatch):
    write_points("history", (["Auto"] * 20 + ["Hand"] * 20 + ["Off"] * 20) * 10, "W", 1)
    somwatch("train", "history", "-o", "a.som")
    model, later = load("a.som"), ["Hand", "OFF", "auto", "false", "On", "Purge"]
    meant = [2, 0, 1, 0, None, None]
    write_points("later", later, "W", 1)
    np.testing.assert_array_equal(read("later", model.read_options()).values[:, 0], np.array(meant, float))
    assert [Sensors.of(model).value("mode", word) for word in later] == meant
