import runpy
from pathlib import Path

import numpy as np
import pytest

from somwatch.som import cluster_units, measure_quality

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs an example, checks that it drew its picture, and gives its variables."""

    def run(name):
        monkeypatch.chdir(tmp_path)
        variables = runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        return variables

    return run


def test_the_chain_visits_each_cluster_once_and_the_sheet_separates_them(run):
    made = run("four_clusters")
    points, square = made["points"], made["square"]
    along_the_chain = square[np.argsort(made["chain"].bmu(points), kind="stable")]
    assert np.count_nonzero(np.diff(along_the_chain)) == 3
    assert len(set(zip(made["clusters"][made["sheet"].bmu(points)], square, strict=True))) == 4
    assert made["clusters"].max() == 3
    assert measure_quality(made["sheet"], points).topographic_error < 0.05


def test_the_maps_unfold(run):
    made = run("unfolding")
    for name in ("square", "four"):
        errors = [made["figures"][name, stop].quantization_error for stop in (20, 500, 5000)]
        assert errors[0] > errors[1] > errors[2]
        assert errors[2] < 0.045  # a perfect 10x10 grid on the square has 0.038
    assert made["figures"]["square", 5000].topographic_error < 0.02


def test_nouns_verbs_and_adverbs_form_separate_areas(run):
    made = run("semantic_map")
    assert (made["text"].shape, made["som"].weights.shape) == ((30_000,), (150, 21))
    assert made["areas"][made["winners"]].tolist() == list(made["kinds"].values())
    assert cluster_units(made["som"], 1, labels=made["areas"]).max() + 1 == 3  # connected patches


def test_the_phoneme_map_transcribes(run):
    made = run("phoneme_map")
    assert made["som"].features == 15
    assert made["heard"] == made["spoken"]


def test_the_hit_map_reveals_the_planted_rule(run):
    made = run("candles")
    assert (made["commonest"], made["rarest"]) == ("Wed: fall, rise", "Wed: fall, fall")
    assert np.count_nonzero(made["hits"]) == 20


def test_the_path_leads_from_normal_straight_into_one_of_seven_faults(run):
    made = run("plant_states")
    assert len(set(made["regions"])) == 8
    assert list(dict.fromkeys(made["regions"][made["path"]])) == ["normal", "worn bearing"]
