import csv
import io

import numpy as np
import pytest

from somwatch.som import load_map
from somwatch_service.cli import main

NAMES = ["normal", "leak", "=SUM(A1)"]


def write(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


@pytest.fixture
def run(capsys):
    """Gives what a command printed, or its error message."""

    def run(*arguments):
        with pytest.raises(SystemExit) as end:
            main(["map", *map(str, arguments)])
        return end.value.code or capsys.readouterr()

    return run


@pytest.fixture
def table(tmp_path):
    labels = np.arange(300) % 3
    data = 20 * np.eye(3)[labels] + np.random.default_rng(0).normal(size=(300, 3))
    rows = [[a, 1e6 + 1000 * b, c, 0.1, NAMES[label]] for (a, b, c), label in zip(data, labels, strict=True)]
    return write(tmp_path / "rig.csv", ["flow", "pressure", "level", "fixed", "label"], rows)


@pytest.fixture
def trained(run, table):
    path = table.with_suffix(".map")
    printed = run(
        "train", table, "-o", path, "--shape", "6x8", "--set", "distance=link", "--set", "radius=[3,0.5]"
    )
    assert "Topographic error" in printed.out
    return path


def test_rows_are_matched_by_column_name_and_given_their_region(run, table, trained, tmp_path):
    assert (load_map(trained).lattice.shape, load_map(trained).lattice.distance) == ((6, 8), "link")
    rows = list(csv.DictReader(table.read_text().splitlines()))
    shuffled = [[row["level"], 1, row["pressure"], row["flow"]] for row in rows] + [["", 1, "", ""]]
    printed = run(
        "match", trained, write(tmp_path / "other.csv", ["level", "new", "pressure", "flow"], shuffled)
    )
    regions = [row["region"] for row in csv.DictReader(io.StringIO(printed.out))]
    assert regions == [row["label"].replace("=", "'=") for row in rows] + [""]
    assert "lacks 'fixed'" in printed.err
    assert "does not know 'new'" in printed.err


def test_clusters_are_described_in_the_columns_own_units(run, table, trained):
    lines = run("clusters", trained, table, "--count", "3").out.splitlines()[1:]
    assert sum(int(line.split()[2]) for line in lines) == 300
    for line in lines:
        assert float(line.split("pressure ")[1].split()[0]) == pytest.approx(1e6, rel=0.05)


def test_a_sweep_marks_the_best_shape_and_draws_it(run, table, tmp_path):
    printed = run("sizes", table, "--shapes", "1,5x5", "--plot", tmp_path / "sizes.svg").out
    assert [line.split()[0] for line in printed.splitlines() if line.endswith("best")] == ["5x5"]
    assert "Distinct winning units" in (tmp_path / "sizes.svg").read_text()


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("umatrix", "U-matrix"),
        ("distances", "between neighbours"),
        ("hits", "Hits"),
        ("components", "pressure"),
        ("regions", "leak"),
        ("weights", "principal component"),
        ("path", "the star"),
    ],
)
def test_each_picture(run, table, trained, tmp_path, kind, text):
    run("plot", trained, table, "--kind", kind, "--column", "pressure", "-o", tmp_path / "picture.svg")
    assert text in (tmp_path / "picture.svg").read_text()


def test_mistakes_get_one_line_and_lose_nothing(run, table, trained, tmp_path):
    before, picture = table.read_bytes(), tmp_path / "a.png"
    stranger = write(tmp_path / "stranger.csv", ["x", "y"], [[1, 2], [3, 4]])
    for arguments, message in [
        (("train", table, "-o", table), "one of the input files"),
        (("train", table, "-o", trained, "--shape", "big"), "written like"),
        (("train", table, "-o", trained, "--set", "sigma=3"), "Unknown map option"),
        (("sizes", table, "--set", "shape=[3]"), "--shapes"),
        (("match", table, table), "not a map file"),
        (("match", trained, stranger), "none of the map's columns"),
        (("plot", trained, "-o", table), "must end in .png"),
        (("plot", trained, "-o", picture, "--kind", "path"), "needs a file"),
        (("plot", trained, "-o", picture, "--kind", "components", "--column", "x"), "no column 'x'"),
    ]:
        assert message in run(*arguments)
    assert table.read_bytes() == before


@pytest.mark.parametrize("kind", ["regions", "hits", "components", "path"])
def test_the_map_inside_a_monitoring_model_is_drawn(run, plant_model, plant_model_path, tmp_path, kind):
    readings = write(tmp_path / "now.csv", plant_model.sensors, plant_model.unit_values[:20])
    sensor, picture = plant_model.sensors[0], tmp_path / "picture.svg"
    run("plot", plant_model_path, readings, "--kind", kind, "--column", sensor, "-o", picture)
    assert {"hits": "Hits", "components": sensor}.get(kind, plant_model.faults[0]) in picture.read_text()
