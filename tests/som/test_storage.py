import doctest
import os
import subprocess
import sys

import numpy as np
import pytest

from somwatch.errors import InputError, ModelFileError
from somwatch.files import write_atomically
from somwatch.som import Lattice, Map, lattice, load_map, save_map, training
from somwatch.som import map as map_module

SOM = Map(np.arange(24.0).reshape(12, 2), Lattice((3, 4), "random", True, "link", 7), "dot", True, 99)


def test_a_saved_map_comes_back_whole(tmp_path):
    save_map(SOM, tmp_path / "a.map")
    loaded = load_map(tmp_path / "a.map")
    assert (loaded.weights == SOM.weights).all()
    assert (loaded.lattice, loaded.metric, loaded.normalize, loaded.steps) == (SOM.lattice, "dot", True, 99)


def test_a_map_is_frozen():
    weights = np.zeros((2, 2))
    som = Map(weights, Lattice((2,)))
    weights[0] = 1
    assert not som.weights.any()
    with pytest.raises(ValueError, match="read-only"):
        som.weights[0] = 1
    with pytest.raises(InputError, match="3 units"):
        Map(weights, Lattice((3,)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"header": np.array([2])}, "format is 2"),
        ({"header": np.array([1, 9, 0, 0, 0, 0, 0, 0])}, "damaged"),
        ({"header": np.array(1)}, "damaged"),
        ({"weights": np.full((3, 4, 2), np.nan)}, "finite"),
        ({"weights": np.zeros(3)}, "one to three"),
    ],
)
def test_damaged_arrays_are_refused(change, message):
    with pytest.raises(ModelFileError, match=message):
        Map.from_arrays(SOM.to_arrays() | change)


def test_a_truncated_file_is_refused(tmp_path):
    path = tmp_path / "a.map"
    save_map(SOM, path)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(ModelFileError, match="damaged"):
        load_map(path)


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    write_atomically(tmp_path / "a", b"old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        write_atomically(tmp_path / "a", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize("module", [lattice, map_module, training])
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(module)
    assert attempted > failed == 0


def test_kernels_run_where_no_cache_can_be_written_and_plotting_is_not_loaded():
    # Numba can no more cache a function without a source file than one on a read-only disk.
    script = (
        "import sys, somwatch.som\n"
        "print(somwatch.som.compiled.jit(lambda x: x + 1)(1))\n"
        "print('matplotlib' in sys.modules, 'sklearn' in sys.modules)"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stdout.split() == ["2", "False", "False"]
