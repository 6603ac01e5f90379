"""docs/tags.md, run as it is written, and one machine taken from a file of several."""

import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from somwatch import load, with_baseline
from somwatch.recordings import TagMap
from tests.cli.test_docs import DOCS, blocks, run_line

ROWS = 400


def machine(tags, seed):
    load, noise = np.random.default_rng(seed).normal(size=(2, ROWS))
    return dict(zip(tags, (550 - 3 * load + noise, 120 + 10 * load), strict=True))


@pytest.fixture
def files(somwatch):
    time = {"time": 1_700_000_000 + 60 * np.arange(ROWS)}
    fleet = pl.DataFrame(time | machine(("GT1.TAT", "GT1.load"), 1) | machine(("GT2.TAT", "GT2.load"), 2))
    fleet.write_csv("fleet.csv")
    fleet.with_columns(pl.col("GT2.TAT") + 40).write_csv("hot.csv")
    pl.DataFrame(time | machine(("30MBA11CT901", "30MBY10CE901"), 3)).write_csv("unit3.csv")
    Path("gt3.csv").write_text(blocks("tags.md", "csv")[0][1])
    Path("settings.toml").write_text(blocks("tags.md", "toml")[0][1])


def test_the_page(somwatch, files):
    for _, script in blocks("tags.md", "sh"):
        said = [run_line(somwatch, line) for line in script.splitlines()]
    assert "A table maps 2 tags of 'GT3'." in said[0]
    scored = pl.read_csv("verdicts.csv")
    assert (len(scored), set(scored["asset"]), scored["score"].null_count()) == (ROWS, {"GT3"}, 0)

    somwatch("train", "fleet.csv", "--settings", "settings.toml", "-o", "set.som")
    assert load("set.som").tags == load("fleet.som").tags
    names = {}
    exec(blocks("tags.md", "python")[0][1], names)
    np.testing.assert_allclose(names["verdicts"].score, scored["score"])
    assert len(names["model"].score(json.loads(blocks("tags.md", "json")[0][1])["readings"])) == 2

    examples = re.findall(
        r"^\| `(.*\{.*)` \| `(.*)` \| `(.*)` \| `(.*)` \|$", (DOCS / "tags.md").read_text(), re.M
    )
    assert len(examples) == 4
    assert all(list(TagMap(pattern).targets(tag)) == [tuple(meant)] for pattern, tag, *meant in examples)


def test_one_machine_is_taught_or_given_a_baseline_from_a_file_of_several(somwatch, files):
    somwatch("train", "fleet.csv", "--tags", "{asset}.{sensor}", "-o", "fleet.som")
    lesson = "teach", "fleet.som", "hot.csv", "--label", "hot", "-o", "new.som"
    assert "Choose one with --asset: 'GT1', 'GT2'" in somwatch(*lesson, fails=True).status
    somwatch(*lesson, "--asset", "GT2")
    assert load("new.som").summary.faults[0].rows == ROWS
    assert [row["fault"] for row in somwatch("score", "new.som", "hot.csv").rows[-2:]] == ["", "hot"]
    offset = with_baseline(load("fleet.som"), "hot.csv", "GT2").baselines["GT2"].offset
    assert offset[0] == pytest.approx(40, abs=3)


def test_a_table_for_another_model_is_refused(somwatch, files, plant_model_path):
    refused = somwatch("tags", plant_model_path, "gt3.csv", "-o", "new.som", fails=True)
    assert "The table names none of the model's sensors" in refused.status
    assert not Path("new.som").exists()
