import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


def test_help_loads_nothing_heavy():
    code = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr));"
        "from somwatch_service.cli import main; main(['--help'])"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "backtest" in done.stdout
    assert not {"numpy", "numba", "polars", "fastapi", "redis", "pydantic", "rich"} & set(done.stderr.split())


def test_training_reports_its_progress_and_a_short_history(somwatch, plant_frame):
    plant_frame("cavitation").write_csv("run.csv")
    result = somwatch("train", "run.csv", "-o", "model.som")
    assert "Reading run.csv: 200 rows" in result.err
    assert "Warning: The normal history is short" in result.out
    described = json.loads(somwatch("inspect", "model.som", "--json").out)
    assert {region["label"] for region in described["regions"]} == {"normal", "cavitation"}


def test_inspect_reports_a_frozen_sensor_in_the_user_s_zone(somwatch):
    rows = [
        f"2025-07-01 {k // 60:02}:{k % 60:02},{7 if 60 <= k < 100 else k * 37 % 101}\n" for k in range(200)
    ]
    Path("run.csv").write_text("time,level\n" + "".join(rows))
    assert (
        "frozen for 40 readings from 2025-07-01 01:00"
        in somwatch("inspect", "run.csv", "--timezone", "Asia/Tokyo").out
    )
    assert (
        json.loads(somwatch("inspect", "run.csv", "--json").out)["sensors"][0]["frozen"][0]["readings"] == 40
    )


def test_an_interrupted_save_leaves_the_old_model(somwatch, plant_frame, plant_model_path, monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    plant_frame().write_csv("run.csv")
    Path("model.som").write_bytes(plant_model_path.read_bytes())
    monkeypatch.setattr(os, "fsync", interrupt)
    assert somwatch("train", "run.csv", "-o", "model.som", fails=True).status == 130
    assert sorted(path.name for path in Path().iterdir()) == ["model.som", "run.csv"]
    assert Path("model.som").read_bytes() == plant_model_path.read_bytes()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train absent.csv -o m.som", "absent.csv: No such file"),
        ("train run.csv -o run.csv", "run.csv exists and is not a model"),
        ("train run.csv -o absent/m.som", "no such folder"),
        ("train run.csv -o .", "is a folder"),
        ("train run.csv -o m.som --settings run.csv", "run.csv is not TOML"),
        ("train run.csv -o m.som --settings typo.toml", "typo.toml: There is no setting 'sensitivty'"),
        ("train run.csv -o m.som --events run.csv", "it has no events, since 'label' never names a fault"),
        ("score run.csv run.csv", "run.csv: "),
        ("score cut.som run.csv", "cut.som: "),
        ("inspect cut.som", "cut.som: "),
        ("score good.som other.csv", "other.csv has none of the sensors"),
        ("teach good.som run.csv --label leak -o good.som", "another file"),
        ("teach good.som other.json --label leak -o m.som", "other.json is not an alarm's evidence"),
        ("teach good.som --label leak", "Give either"),
        ("sample", "skid.csv exists already"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_no_file(
    somwatch, plant_frame, plant_model_path, command, message
):
    files = {
        "run.csv": plant_frame().write_csv().encode(),
        "other.csv": b"x,y\n1,2\n",
        "other.json": b'{"alarms": []}',
        "skid.csv": b"mine",
        "typo.toml": b'sensitivty = "low"',
        "good.som": plant_model_path.read_bytes(),
        "cut.som": plant_model_path.read_bytes()[:5000],
    }
    for name, content in files.items():
        Path(name).write_bytes(content)
    result = somwatch(*command.split(), fails=True)
    assert message in result.status
    assert "\n" not in result.status
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == files


def test_a_map_replaces_only_a_map(somwatch, plant_frame, tmp_path):
    for name in ("a.csv", "b.csv"):
        plant_frame().write_csv(name)
    somwatch("map", "train", "a.csv", "-o", "b.csv", fails=True)
    assert (tmp_path / "b.csv").read_bytes() == (tmp_path / "a.csv").read_bytes()
    for _ in range(2):
        somwatch("map", "train", "a.csv", "-o", "a.map", "--shape", "2x2")
