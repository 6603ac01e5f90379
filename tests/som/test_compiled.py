"""Numba's cache, which by itself would go stale when a kernel's constant is edited in another file."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import somwatch

PROGRAM = """
from somwatch.detection.sensors.resolution import rounded_hold as kernel
print(kernel(0.25), sum(kernel.stats.cache_hits.values()))
"""


def test_the_cache_is_used_until_any_file_of_the_engine_is_edited(tmp_path):
    copy = tmp_path / "somwatch"
    shutil.copytree(Path(somwatch.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    settings = {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def run():
        command = [sys.executable, "-c", PROGRAM]
        return subprocess.run(
            command, env=os.environ | settings, capture_output=True, text=True, check=True
        ).stdout.split()

    (first, _), again = run(), run()
    assert again == [first, "1"]
    with (copy / "detection" / "parameters.py").open("a") as parameters:
        parameters.write("ROUNDED_HOLD = 3\n")
    edited, hits = run()
    assert (edited != first, hits) == (True, "0")
